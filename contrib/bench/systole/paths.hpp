// Tuning of a network's native path: which puts and atomics are faster as aggregated messages.
#pragma once

#include "contrib/bench/harness/choices.hpp"
#include "contrib/bench/systole/rules_file.hpp"

namespace bench {

// Whether the job's network has such a choice, and `chosen` a benchmark that it affects.
bool has_paths_to_tune(const Benchmarks& chosen);

// Collective. Starts the job again for each setting, so no symmetric memory may be in use. Adds
// the settings that win clearly. False if a result was wrong.
bool tune_paths(Job& job, const Choices& choices, const Benchmarks& chosen, Tuning& tuning);

}  // namespace bench
