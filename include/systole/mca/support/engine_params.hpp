// The parameters of an adapter whose network may have remote memory access of its own.
#pragma once

#include <array>
#include <systole/mca/support/engine.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace systole::engine {

struct Settings {
  // In the order of the parameters' choices.
  enum Path : int64_t { kAuto, kNative, kMessages };

  static bool is_native(int64_t path, bool is_in_hardware) {
    return path == kAuto ? is_in_hardware : path == kNative;
  }

  Traits traits() const {
    return {.zero_copy = static_cast<size_t>(zero_copy),
            .eager_limit = static_cast<size_t>(eager_limit),
            .window = static_cast<size_t>(window),
            .workers = static_cast<size_t>(workers),
            .aggregate = static_cast<size_t>(aggregate),
            .delay = std::chrono::microseconds(delay)};
  }

  // Each of these three makes an array for a component's `params`.
  template <class... More>
  constexpr auto rma_params(More... more) {
    return std::to_array<systole_mca_param_t>(
        {{.name = "path",
          .type = SYSTOLE_MCA_ENUM,
          .default_value = "auto",
          .help = "The network's own puts and gets, or aggregated messages; auto is native where "
                  "hardware does them",
          .number = &rma_path,
          .choices = kPaths},
         {.name = "aggregate",
          .type = SYSTOLE_MCA_SIZE,
          .default_value = "128",
          .help = "On the native path, a long run of puts up to this size to one PE is aggregated; "
                  "0 for never",
          .number = &aggregate,
          .max = 32 << 10},
         {.name = "zero_copy",
          .type = SYSTOLE_MCA_SIZE,
          .default_value = "128k",
          .help = "Puts and gets from this size on are not copied into messages",
          .number = &zero_copy,
          .min = 16,
          .max = 16 << 20},
         {.name = "delay",
          .type = SYSTOLE_MCA_INTEGER,
          .default_value = "500",
          .help = "Microseconds between the progress thread's looks at a PE that is communicating; "
                  "up to 16 times as many while the program keeps polling",
          .number = &delay,
          .min = 10,
          .max = 60'000'000},
         {.name = "workers",
          .type = SYSTOLE_MCA_INTEGER,
          .default_value = "8",
          .help =
              "The most private or serialized contexts of a threaded PE that have their own worker",
          .number = &workers,
          .max = kMostWorkers},
         more...,
         {}});
  }

  constexpr auto atomic_params() {
    return std::to_array<systole_mca_param_t>(
        {{.name = "path",
          .type = SYSTOLE_MCA_ENUM,
          .default_value = "auto",
          .help = "The network's own atomics, or aggregated messages to the target's CPU; auto is "
                  "native where hardware does them",
          .number = &atomic_path,
          .choices = kPaths},
         {}});
  }

  constexpr auto channel_params() {
    return std::to_array<systole_mca_param_t>(
        {{.name = "eager_limit",
          .type = SYSTOLE_MCA_SIZE,
          .default_value = "60k",
          .help = "Packets up to this size are sent without waiting for their receive",
          .number = &eager_limit,
          .max = kLargestEagerPacket},
         {.name = "window",
          .type = SYSTOLE_MCA_SIZE,
          .default_value = "1m",
          .help =
              "The most data from one sender that a PE holds for receives that it has not yet made",
          .number = &window},
         {}});
  }

  static constexpr const char* kPaths = "auto,native,messages";

  int64_t rma_path;
  int64_t atomic_path;
  int64_t aggregate;
  int64_t zero_copy;
  int64_t delay;
  int64_t workers;
  int64_t eager_limit;
  int64_t window;
};

// For Adapter::enable_atomics. Collective.
inline void agree_on_atomics(bool are_native, const char* parameter) {
  bool first = are_native;
  if (support::services->job->pe == 0) boot().put(parameter, &first, sizeof first);
  boot().fence();
  boot().get(0, parameter, &first, sizeof first);
  if (first != are_native)
    support::fatal("atomics are native on only one of this PE and PE 0; give all PEs the same ",
                   parameter);
}

}  // namespace systole::engine

#pragma GCC diagnostic pop
