#include "runtime/schedule/deadlock.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <vector>

#include "framework/util/text.hpp"

namespace systole::schedule {
namespace {

// Starting an item never holds another back, so the order of play does not change where it ends.
class Play {
 public:
  // `depth` replaces the members' own.
  Play(std::span<const Member> members, std::optional<size_t> depth)
      : members_(members), depth_(depth), states_(members.size()), awake_(members.size()) {
    std::iota(awake_.begin(), awake_.end(), 0);
    while (!awake_.empty()) {
      const size_t rank = awake_.back();
      awake_.pop_back();
      advance(rank);
    }
  }

  std::optional<size_t> first_stuck() const {
    for (size_t rank = 0; rank < members_.size(); ++rank) {
      if (states_[rank].complete != members_[rank].steps.size()) return rank;
    }
    return std::nullopt;
  }

  // Follows the waits from a stuck member until they come round.
  std::string explain(size_t rank) const {
    constexpr int kMostNamed = 4;
    std::vector<bool> seen(members_.size());
    for (; !seen[rank]; rank = peer_of(awaited(rank))) seen[rank] = true;
    std::string text;
    const size_t first = rank;
    for (int named = 0; named == 0 || rank != first; ++named, rank = peer_of(awaited(rank))) {
      if (named == kMostNamed) return text + "; and so on";
      const Step& step = awaited(rank);
      text += cat(named == 0 ? "" : "; ", "PE ", members_[rank].pe, " waits for its item ",
                  states_[rank].oldest, step.sends ? " (a send to PE " : " (a receive from PE ",
                  members_[peer_of(step)].pe, "), whose match is item ", step.match, " there");
    }
    return text;
  }

 private:
  struct State {
    size_t started = 0;
    size_t complete = 0;
    size_t oldest = 0;  // the first item that is not complete
  };

  static size_t peer_of(const Step& step) { return static_cast<size_t>(step.rank); }
  const Step& awaited(size_t rank) const { return members_[rank].steps[states_[rank].oldest]; }
  bool has_started_match(const Step& step) const {
    return step.match < states_[peer_of(step)].started;
  }

  void advance(size_t rank) {
    const auto& [pe, limits, steps] = members_[rank];
    for (State& state = states_[rank];;) {
      while (state.oldest < state.started && has_started_match(steps[state.oldest])) ++state.oldest;
      const size_t in_flight =
          state.started - (limits.as_completed ? state.complete : state.oldest);
      if (state.started == steps.size() || in_flight > depth_.value_or(limits.depth)) return;
      const Step& step = steps[state.started++];
      if (!has_started_match(step)) continue;
      ++state.complete;
      ++states_[peer_of(step)].complete;
      awake_.push_back(peer_of(step));
    }
  }

  std::span<const Member> members_;
  std::optional<size_t> depth_;
  std::vector<State> states_;
  std::vector<size_t> awake_;
};

size_t least_depth(std::span<const Member> members) {
  size_t low = 0;
  size_t high = 0;
  for (const Member& member : members) high = std::max(high, member.steps.size());
  while (low < high) {
    const size_t middle = std::midpoint(low, high);
    if (Play(members, middle).first_stuck()) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

std::string find_deadlock(std::span<const Member> members) {
  const Play play(members, std::nullopt);
  const std::optional<size_t> stuck = play.first_stuck();
  if (!stuck) return {};
  return cat("at depth ", members[*stuck].limits.depth,
             " the schedule can deadlock: ", play.explain(*stuck),
             ". The least depth that works on all PEs is ", least_depth(members));
}

}  // namespace systole::schedule
