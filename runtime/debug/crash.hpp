// What a PE does when a signal is about to end it with a core dump.
#pragma once

namespace systole {

// Handles each such signal that still has its default action: prints a backtrace, calls
// `before_core` and lets the signal end the process. Both may run in any thread.
void report_crashes(void (*before_core)(int signal));
// From now on the backtrace names this PE.
void name_crashes(int pe);

}  // namespace systole
