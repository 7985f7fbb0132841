// Notices when a program's threads outnumber its CPUs, which the start of a job cannot foresee.
// What it learns is only a hint, so all of it is relaxed, and a lost update does no harm.
#pragma once

#include <atomic>

namespace systole::turn_taking {

// Whether threads that wait are taking turns on a CPU, so that spinning only delays the next.
[[gnu::visibility("hidden")]] extern std::atomic<bool> evident;

// sched_yield, for the first yield of a wait; it learns from what that does.
void yield();

}  // namespace systole::turn_taking
