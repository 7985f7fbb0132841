// What every file of impl_ucx.so needs.
#pragma once

#include <systole/mca/boot.h>

#include <chrono>
#include <exception>
#include <string>
#include <type_traits>

#include <systole/mca/support/services.hpp>
#include "settings.hpp"

extern "C" SYSTOLE_EXPORT const void* mca_impl_settings;

namespace ucx {

using Clock = std::chrono::steady_clock;

using namespace systole::support;

inline const Settings& settings() { return *static_cast<const Settings*>(mca_impl_settings); }
inline int my_pe() { return services->job->pe; }

inline const systole_boot_module_t& boot() {
  return *static_cast<const systole_boot_module_t*>(services->table("boot", 0));
}

template <class Function>
auto or_fatal(const Function& function) noexcept {
  try {
    return function();
  } catch (const std::exception& error) {
    fatal("ucx: ", error.what());
  }
}

template <auto kFunction>
struct Guard;

template <class Result, class... Arguments, Result (*kFunction)(Arguments...)>
struct Guard<kFunction> {
  static Result call(Arguments... arguments) noexcept {
    return or_fatal([&] { return kFunction(arguments...); });
  }
};

// The function as C may call it: an exception ends the job.
template <auto kFunction>
constexpr auto guarded = &Guard<kFunction>::call;

struct Pinned {
  Pinned() = default;
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
};

}  // namespace ucx
