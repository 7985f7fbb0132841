// The collectives of one team. They start in order; those in the shared area also end in order,
// while schedules run side by side.
#pragma once

#include <memory>

#include "direct.hpp"
#include "flags.hpp"
#include "plans.hpp"
#include "rules.hpp"

namespace basic {

class Team {
 public:
  Team(const systole_coll_team_t& view, const std::vector<Rule>& rules, int radix);

  // Collective and blocking, without the lock. After close no peer reads this PE's shared area.
  void open();
  void close();
  // Whether the members' placement allows it. For after open.
  bool can_run(const Algorithm& algorithm) const;

  // The caller holds `lock` for these.
  // False if it had to be queued.
  bool start(Request& request);
  bool advance();
  bool poll(const Request& request) { return advance() || plans_.poll(request); }
  bool busy() const { return first_ != nullptr; }
  bool awaits(int pe) const;

  SpinLock lock;
  bool listed = false;

 private:
  struct Choice {
    Range bytes;
    const Algorithm* algorithm;
  };

  // For an operation whose smallest blocks go to "flags".
  struct Shortcut {
    size_t below = 0;  // bytes
    Flags::Advance advance = nullptr;
  };

  void enqueue(Request& request);
  void choose(const Request& request);
  void run_alone(const Algorithm& algorithm, Request request);

  const systole_coll_team_t& view_;
  std::unique_ptr<SharedArea> area_;  // null unless all members are on this host
  std::array<std::vector<Choice>, SYSTOLE_COLL_N_OPS> choices_;

  std::array<Shortcut, SYSTOLE_COLL_N_OPS> shortcuts_;
  const int spin_count_ = spin_count();

  Request* first_ = nullptr;  // linked through module[0]
  Request* last_ = nullptr;
  const Algorithm* algorithm_ = nullptr;  // of the first; null until it has begun
  size_t next_choice_ = 0;
  Flags flags_;
  Flags::Advance advance_flags_ = nullptr;
  Direct direct_;
  TeamConfig config_;
  Plans plans_{config_};
};

inline bool Team::start(Request& request) {
  const Shortcut& shortcut = shortcuts_[request.op];
  if (first_ != nullptr || block_bytes(request) >= shortcut.below) {
    enqueue(request);
    advance();
    return first_ == nullptr;
  }
  area_->begin(request);
  // A caller who is going to wait might as well do the first of that here, in a tighter loop.
  area_->set_spin_count(request.polled != 0 ? spin_count_ : 0);
  flags_ = {};
  if (shortcut.advance(flags_, *area_, request) == Step::kDone) {
    systole_coll_complete(&request);
    return true;
  }
  algorithm_ = &kFlags;
  advance_flags_ = shortcut.advance;
  enqueue(request);
  return false;
}

}  // namespace basic
