// What the dense applications do alike: options, building and timing an array, the report.
#pragma once

#include <prt.h>
#include <sched.h>
#include <unistd.h>

#include "contrib/apps/dense/tiles.hpp"

namespace dense {

// Collective: the CPUs that each PE has to itself, at least 1.
inline uint64_t cpus_per_pe() {
  long cpus = sysconf(_SC_NPROCESSORS_ONLN) / shmem_team_n_pes(SHMEM_TEAM_SHARED);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    cpus = std::min<long>(cpus, CPU_COUNT(&allowed));
  return static_cast<uint64_t>(app::min_over_pes(static_cast<double>(std::max(cpus, 1L))));
}

struct Options {
  uint64_t size = 2048;
  uint64_t tile = 0;  // the application chooses
  uint64_t threads = cpus_per_pe();
  uint64_t repeat = 1;
  uint64_t seed = 1;
  std::string trace;

  // `usage` names the program, and `more_usage` describes its own options.
  void parse(std::span<char*> arguments, const std::string& usage, const char* more_usage = "",
             std::vector<app::Option> options = {}) {
    constexpr uint64_t kLargest = uint64_t{1} << 24U;
    constexpr uint64_t kMostThreads = 1024;
    options.insert(options.end(), {app::number("--size", size, 1, kLargest),
                                   app::number("--tile", tile, 1, kLargest),
                                   app::number("--threads", threads, 1, kMostThreads),
                                   app::number("--repeat", repeat, 1),
                                   app::number("--seed", seed),
                                   {"--trace", "a file's name",
                                    [this](auto& name) { return !(trace = name).empty(); }}});
    const std::string text = usage + R"(
  --size N      rows and columns of the matrix (default 2048)
  --tile B      rows and columns of a tile (default: chosen from the size and the workers)
  --threads T   threads in each PE (default: its CPUs)
  --repeat R    runs to time; the best is reported (default 1)
  --seed S      chooses the matrix (default 1)
  --trace FILE  draws the last run as an SVG timeline)" +
                             more_usage;
    app::parse(arguments, text.c_str(), options);
    // The VDPs are the parallelism. Given no work, OpenBLAS's own threads go to sleep for good.
    openblas_set_num_threads(1);
  }
};

// Stops unless this many copies of the matrix fit, with the array's own records.
inline void require_memory(const Tiling& tiling, double copies) {
  constexpr double kBytesPerVdp = 1024;
  const double tiles = static_cast<double>(tiling.count) * tiling.count;
  app::require_memory(tiles *
                      (copies * static_cast<double>(tiling.bytes(tiling.tile)) + kBytesPerVdp) /
                      shmem_n_pes());
}

// A slot of the VDP (row, column).
struct End {
  int row, column, slot;
};

inline prt_channel_t* channel(size_t bytes, End from, End to) {
  return prt_channel_new(bytes, prt_tuple_new2(from.row, from.column), from.slot,
                         prt_tuple_new2(to.row, to.column), to.slot);
}

struct Outcome {
  double seconds;
  bool correct;
};

// Whether the result is right.
inline bool report(const Options& options, const Tiling& tiling, double flops, double seconds,
                   double residual) {
  app::report("pes", shmem_n_pes());
  app::report("threads", std::to_string(options.threads));
  app::report("size", tiling.size);
  app::report("tile", tiling.tile);
  app::report("openblas_kernel", openblas_get_corename());
  app::report("seconds", seconds, 6);
  app::report("gflops", flops / seconds * 1e-9, 2);
  return app::report_error("residual", residual);
}

// Collective. An Algorithm has:
//   prepare()    puts its input in place
//   build()      returns its array, with the VDPs inserted
//   residual()   checks the result
template <class Algorithm>
Outcome measure(Algorithm& algorithm, const Options& options, const Tiling& tiling, double flops) {
  double best = INFINITY;
  double residual = 0;
  for (uint64_t i = 1; i <= options.repeat; ++i) {
    algorithm.prepare();
    prt_vsa_t* array = algorithm.build();
    if (i == options.repeat && !options.trace.empty())
      prt_vsa_svg_file_set(array, options.trace.c_str());
    best = std::min(best, app::max_over_pes(prt_vsa_run(array)));
    prt_vsa_delete(array);
    residual = app::worse(residual, algorithm.residual());
  }
  return {best, report(options, tiling, flops, best, residual)};
}

}  // namespace dense
