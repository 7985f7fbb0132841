// The dataflow benchmarks: packets that go round a ring of VDPs.
#pragma once

#include "contrib/bench/harness/benchmark.hpp"

namespace bench {

void add_dataflow(Benchmarks& list);

}  // namespace bench
