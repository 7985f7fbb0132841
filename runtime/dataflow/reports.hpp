// What a run says when it is stuck, or has left packets behind.
#pragma once

#include <cstdint>
#include <string>

namespace systole::prt {

class Run;

// Collective, once the workers have ended. The first process speaks for all.
[[noreturn]] void report_deadlock(const Run& run, int64_t stuck);
void report_unread(const Run& run);

// For the hang report. VDPs can be looked at only while the process is at rest.
std::string describe_waiting(const Run& run, bool at_rest);

}  // namespace systole::prt
