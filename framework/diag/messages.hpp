// What the library says on stderr, and how it ends a process.
#pragma once

#include <systole/mca/boot.h>

#include <string_view>

#include "framework/util/text.hpp"

namespace systole {

// From now on messages name this PE, and a fatal one ends the whole job. Null undoes that.
void attach_messages(const systole_boot_module_t* boot);

// Prints "systole: " and the text, in one write.
void say(std::string_view text);
// Of the PEs that give the same warning at about the same time, one prints it, with their number.
void warn(std::string_view text);

// Ends the job with status 1. Of all the PEs that fail at once, one prints, and counts the others.
[[noreturn]] void fatal(std::string_view text);

// The same, for a mistake in a call of `function`. By value, so hot callers keep their registers.
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void fail(const char* function, Parts... parts) {
  fatal(cat(function, ": ", parts...));
}

// `fatal` calls it once, on any thread, before it tells the launcher. attach_messages clears it.
void set_last_act(void (*act)());

// For a job whose components need their descriptors. attach_messages undoes it.
void watch_descriptors(bool (*are_open)());
// Ends the process, and so the job, if the program has closed them.
void check_descriptors();

// Ends this process as exit does, because the job is over.
[[noreturn]] void exit_with_job(int status);
bool exiting_with_job();
// The exit handlers have run, so from now on exit_with_job only flushes.
void pass_exit_handlers();

}  // namespace systole
