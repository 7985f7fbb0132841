// The sched framework: the executors of schedules.
#pragma once

#include <systole/mca/sched.h>

#include <array>

#include "framework/base/stack.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_sched_module_t, name)
inline constexpr std::array kSchedNeeds = {NEEDS(create), NEEDS(destroy), NEEDS(start), NEEDS(poll),
                                           NEEDS(awaits)};
#undef NEEDS

inline constexpr Framework kSched = {.name = "sched",
                                     .help = "schedules of sends, receives and local steps",
                                     .version = SYSTOLE_SCHED_VERSION,
                                     .choice = Choice::kPerJob,
                                     .first_operation = kAfterBase,
                                     .required = kSchedNeeds};

// A schedule belongs to the module that created it, so the operations on it cannot fall to another.
// Throws if a module that wraps no other has only some of those on graphs, or on lists.
void check_sched_groups(const Stack& stack);

}  // namespace systole
