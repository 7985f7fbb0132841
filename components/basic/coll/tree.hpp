// The algorithm "tree", for large teams on one host: a combining tree (Yew, Tzeng and Lawrie, 1987)
// that follows the caches and sockets. Each PE reads its children's cells on the way up, and its
// parent's on the way down, where "flags" would have it read every PE's.
#pragma once

#include "shared_area.hpp"

namespace basic {

class Tree {
 public:
  static bool suits(const Request& request) {
    return block_bytes(request) <= SharedArea::kStageBytes;
  }

  explicit Tree(const systole_coll_team_t& team);

  void begin() { phase_ = Phase::kGather; }
  Step advance(SharedArea& area, const Request& request);

 private:
  enum class Phase { kGather, kReceive };

  int parent_ = -1;
  std::vector<int> children_;  // in rising order
  Phase phase_ = Phase::kGather;
  std::vector<char> result_;  // of the whole tree, at its root
};

}  // namespace basic
