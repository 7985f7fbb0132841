// Timing and checking one benchmark at one size. Every call is collective, and gives all PEs the
// same answer.
#pragma once

#include "contrib/bench/harness/buffers.hpp"

namespace bench {

double now();
double median(std::vector<double> values);

class Point {
 public:
  // Runs it once, and checks the result.
  Point(const Buffers& buffers, const Benchmark& benchmark, size_t bytes);

  // The seconds for one operation, over a batch that lasts about that long, or else has only one.
  double batch(double seconds);
  // In the latest batch. It grows when one is too short.
  uint64_t repetitions() const { return repetitions_; }
  // Whether the first result and the latest were right.
  bool is_right();
  // The same after one more repetition, into cleared buffers. Other points may have used them.
  bool is_right_afresh();

 private:
  // The slowest PE's time.
  double seconds_for(uint64_t repetitions);
  double seconds_in_threads(uint64_t repetitions);

  Job& job_;
  const Benchmark& benchmark_;
  std::vector<std::unique_ptr<Trial>> trials_;  // one for each thread
  uint64_t done_ = 0;
  uint64_t repetitions_ = 1;
  bool right_ = true;
};

// Shares --budget among the points of a run.
class Pace {
 public:
  // A point that gets several shares counts that often. `usual_seconds` applies without --time.
  Pace(Job& job, const Choices& choices, size_t points, double usual_seconds);
  // The seconds for the next point.
  double next(size_t shares = 1);

 private:
  Job& job_;
  const Choices& choices_;
  size_t points_left_;
  double wished_;
  double start_ = now();
};

}  // namespace bench
