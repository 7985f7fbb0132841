// Texts and fatal errors, for any component.
#pragma once

#include <systole/mca/mca.h>

#include <string>
#include <type_traits>

namespace components {

// Each shared file has its own: symbols are hidden.
inline const systole_mca_services_t* services = nullptr;

// An init for a component that needs nothing else.
inline const char* keep_services(const systole_mca_services_t* given, int /*slot*/) {
  services = given;
  return nullptr;
}

// A `settled` for a component whose transfers are copies, or are left to the channels.
inline int always_settled() { return 1; }

// Joins texts and numbers.
template <class... Parts>
std::string text(const Parts&... parts) {
  const auto one = []<class Part>(const Part& part) -> std::string {
    if constexpr (std::is_arithmetic_v<Part>) {
      return std::to_string(part);
    } else {
      return std::string(part);
    }
  };
  return (one(parts) + ...);
}

// Text for the runtime, valid until the next call. It has no destructor: the implicit finalize
// comes after those of static objects.
inline const char* lasting(std::string reason) {
  static auto& kept = *new std::string;
  kept = std::move(reason);
  return kept.c_str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fatal(const Parts&... parts) {
  services->fatal(text(parts...).c_str());
  __builtin_unreachable();
}

}  // namespace components
