// A component's pointer to the runtime's services, and fatal errors through it.
#pragma once

#include <systole/mca/mca.h>

#include <systole/mca/support/text.hpp>

namespace systole::support {

// The base of a class whose objects are neither copied nor moved.
struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

// Each shared library has its own.
[[gnu::visibility("hidden")]] inline const systole_mca_services_t* services = nullptr;

// An init for a component that needs nothing else.
inline const char* keep_services(const systole_mca_services_t* given, int /*slot*/) {
  services = given;
  return nullptr;
}

// A `settled` for a component whose transfers are copies, or are left to the channels.
inline int always_settled() { return 1; }

// Keeps a text that init, query or enable returns, until the next call. It has no destructor: the
// implicit finalize comes after those of static objects.
inline const char* lasting(std::string reason) {
  static auto& kept = *new std::string;
  kept = std::move(reason);
  return kept.c_str();
}

// Relaxed: a PE that is missed wakes by itself.
inline bool any_asleep() { return __atomic_load_n(services->job->sleepers, __ATOMIC_RELAXED) != 0; }

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void fatal(const Pieces&... parts) {
  services->fatal(cat(parts...).c_str());
  __builtin_unreachable();
}

// For a function that C calls.
template <class Function>
auto or_fatal(const Function& function) noexcept {
  try {
    return function();
  } catch (const std::exception& error) {
    fatal(error.what());
  }
}

}  // namespace systole::support
