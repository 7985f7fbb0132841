// The algorithm "flags": each PE publishes its data, and each reads what it needs. A round takes
// one transfer of a cache line whatever the team's size, and one turn on the core when PEs share
// it. Small data shares its flag's line; more is staged in pieces, so any memory and size will do.
#pragma once

#include "shared_area.hpp"

namespace basic {

// How far a collective has come.
struct Flags {
  using Advance = Step (*)(Flags& state, SharedArea& area, const Request& request);

  // The code for an operation: for any size, or only for blocks up to largest_small().
  static Advance for_any(int op);
  static Advance for_small(int op);
  static size_t largest_small(int op, int team_size);

  // A strided element has to fit in a piece.
  static bool suits(const Request& request) {
    return request.op != SYSTOLE_COLL_ALLTOALLS ||
           request.element_size <=
               SharedArea::kStageBytes / static_cast<size_t>(request.team->size);
  }

  size_t first = 0;  // the item at which this round's piece starts
  bool published = false;
};

}  // namespace basic
