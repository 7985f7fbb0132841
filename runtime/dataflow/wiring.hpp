// Matches the two ends of every channel, and gives each its way to the other.
#pragma once

#include "runtime/dataflow/worker.hpp"

namespace systole::prt {

// Collective. Ends the job if the array is malformed.
void wire(RunState& run, const Workers& workers);

}  // namespace systole::prt
