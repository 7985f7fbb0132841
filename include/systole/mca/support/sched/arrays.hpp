// Arrays of structures that may have grown between the caller's version and this one.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

namespace systole::support {

// `size` is that of the caller's elements. Fields that they lack are zero.
template <class T>
std::vector<T> read_array(const T* array, size_t count, size_t size) {
  std::vector<T> copy(count);
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&copy[i], reinterpret_cast<const char*>(array) + i * size,
                std::min(size, sizeof(T)));
  }
  return copy;
}

}  // namespace systole::support
