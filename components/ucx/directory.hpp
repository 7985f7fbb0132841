// Strings in the boot module's table of keys.
#pragma once

#include "common.hpp"

namespace ucx {

inline void publish(const char* key, const std::string& value) {
  boot().put(key, value.data(), value.size());
}

// Ends the job if the PE has published none.
inline std::string look_up(int pe, const char* key) {
  for (std::string value(512, '\0');;) {
    const size_t capacity = value.size();
    const long bytes = boot().get(pe, key, value.data(), capacity);
    if (bytes < 0) fatal("cannot get ", key, " of PE ", pe, " from the launcher");
    value.resize(static_cast<size_t>(bytes));
    if (value.size() <= capacity) return value;
  }
}

}  // namespace ucx
