// The algorithm "flags": each PE posts its data, and each reads what it needs. A round takes one
// transfer of a cache line whatever the team's size, and one turn on the core when PEs share it.
// Small data shares its flag's line; more is staged in pieces, so any memory and size will do.
#pragma once

#include "board.hpp"

namespace basic {

class Flags {
 public:
  // A strided element has to fit in a piece.
  static bool suits(const Request& request) {
    return request.op != SYSTOLE_COLL_ALLTOALLS ||
           request.element_size <= Board::kStageBytes / static_cast<size_t>(request.team->size);
  }

  void begin() {
    first_ = 0;
    posted_ = false;
  }
  Step advance(Board& board, const Request& request);

 private:
  Step synchronize(Board& board, const Request& request);
  Step copy(Board& board, const Request& request);
  Step combine(Board& board, const Request& request);

  size_t first_ = 0;  // the item at which this round's piece starts
  bool posted_ = false;
};

}  // namespace basic
