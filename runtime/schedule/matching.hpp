// Pairs the items of one schedule across its team. All here is collective, except the accessors.
#pragma once

#include "runtime/handles/teams.hpp"
#include "runtime/schedule/deadlock.hpp"
#include "runtime/schedule/item.hpp"

namespace systole::schedule {

class Matching {
 public:
  // `number` tells the schedule from the team's others.
  Matching(const char* function, Team& team, uint64_t number, const Items& items);

  // Why the items do not match, the same on all members; empty if they do, which the rest needs.
  const std::string& problem() const { return problem_; }

  // The index of an item's match in the peer's list.
  size_t match_of(size_t item) const { return matches_[item].index; }

  // As in systole_sched_list_t.
  void swap(const void* mine, void* theirs, size_t card_size) const;

  // How a run at these limits would get stuck, the same on all members; empty if it would not.
  std::string deadlock(Limits limits) const;

 private:
  // What a member tells each of the others first.
  struct Tally {
    uint64_t number;
    uint64_t items;
    uint64_t sends;  // to that one
    uint64_t receives;
  };
  struct Match {
    uint64_t index;
    uint64_t bytes;
  };

  std::string place_items(uint64_t number);
  std::string compare_sizes();
  std::string name(size_t item) const;
  std::string agree_on(const std::string& problem) const;
  void collective(systole_coll_request_t request) const;

  const char* function_;
  Team& team_;
  const Items& items_;
  std::vector<Tally> theirs_;  // by rank
  // Cards travel sorted by peer: for each, those of the sends and then those of the receives.
  std::vector<size_t> counts_, offsets_;  // by rank
  std::vector<size_t> out_, in_;          // by item: the places of its card, and of its match's
  std::vector<Match> matches_;
  std::string problem_;
};

}  // namespace systole::schedule
