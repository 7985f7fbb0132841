// --tune: measures coll/basic's algorithms against its default choice, and writes down the winners.
#pragma once

#include "contrib/bench/harness/choices.hpp"

namespace bench {

// Collective. Returns the exit status.
int tune(Job& job, const Choices& choices, const Benchmarks& all, const std::string& path);

}  // namespace bench
