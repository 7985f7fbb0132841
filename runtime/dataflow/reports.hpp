// What a run says when it is stuck, or has left packets behind.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/dataflow/worker.hpp"

namespace systole::prt {

// Collective, once the workers have ended. The first process speaks for all.
[[noreturn]] void report_deadlock(const RunState& run, int64_t stuck);
void report_unread(const RunState& run);

// For the hang report. VDPs can be looked at only while the process is at rest.
std::string describe_waiting(const RunState& run, const Workers& workers, bool at_rest);

}  // namespace systole::prt
