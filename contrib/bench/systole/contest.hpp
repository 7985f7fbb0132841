// Whether another way to run a collective clearly beats the default, at one size.
#pragma once

#include <array>

#include "contrib/bench/harness/buffers.hpp"

namespace bench {

// Algorithms, in the order of their rules. The default has none.
using Contender = std::vector<std::string>;

struct Verdict {
  Contender winner;
  std::array<double, 2> speedups = {1, 1};  // by Memory; 0 where it was not measured
  bool right = true;
};

struct Contest {
  // Collective. Takes about that long.
  Verdict judge(size_t bytes, double seconds) const;

  const Buffers& buffers;
  Benchmarks benchmarks;  // the collective, on each kind of buffers
  std::vector<Contender> challengers;
  std::function<void(const Contender&)> use;  // for the teams that are made from then on
};

}  // namespace bench
