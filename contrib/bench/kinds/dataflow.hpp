// The ring of cells in which firings are timed. Each starts a packet, and passes on those that
// come.
#pragma once

#include "contrib/bench/harness/benchmark.hpp"

namespace bench {

constexpr int kRingCells = 1024;

// A repetition is one firing of every cell.
inline Benchmark firing_benchmark(decltype(Benchmark::make) make) {
  return {.name = "firing",
          .family = "dataflow",
          .summary = "a firing, in a ring of 1,024 VDPs that all threads share",
          .memory = Memory::kPrivate,
          .fixed_bytes = sizeof(double),
          .room = [](size_t bytes, size_t) { return bytes * kRingCells; },
          .moves_bytes = false,
          .operations = kRingCells,
          .starts_threads = true,
          .make = std::move(make)};
}

}  // namespace bench
