// A schedule's transfers as copies that a stream makes between two of the team's barriers.
#pragma once

#include "runtime/core/arguments.hpp"
#include "runtime/schedule/matching.hpp"

namespace systole::schedule {

struct StreamPlan {
  struct Copy {
    char* dest;
    const char* source;
    systole_rma_blocks_t blocks;
  };

  // Collective.
  StreamPlan(Runtime& runtime, Team& team, const Items& items, const Matching& matching);

  bool works = true;  // the same on all members; if not, the CPU has to move the data
  std::vector<Copy> copies;
};

}  // namespace systole::schedule
