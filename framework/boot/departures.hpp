// Which PEs have exited or are in their last finalize, and which of the others are stuck, for the
// runtime's check that a wait can never end.
//
// Changes of state spread over the tree in batches. Only a state that has lasted is told, so a job
// that ends promptly tells nothing. Both sides of a PE that has exited know of it, so that news
// reaches everyone although the tree is cut.
#pragma once

#include <systole/mca/boot.h>

#include <map>
#include <optional>
#include <set>

#include "framework/boot/letter.hpp"

namespace systole::control {

class Departures {
 public:
  Departures(Post& post, Clock::duration delay) : post_(post), delay_(delay) {}

  // Call while this PE waits in the barrier of its last finalize, and when that is over.
  void leaving(Clock::time_point since);
  void all_have_left();
  void note_exit(int pe);
  bool has_exited(int pe) const;

  void read(const Letter& letter);
  bool has_news() const { return !news_.empty(); }
  void tell_neighbours();

  // As in boot.h.
  bool any() const;
  void set_idle(uint64_t stamp);
  systole_boot_state_t state(int pe, uint64_t* stamp);
  // One in either of these states.
  std::optional<int> first_gone(bool counts_leavers);

  // When this PE first heard of an exit.
  std::optional<Clock::time_point> first_exit;

 private:
  enum class State : uint16_t { kBusy, kIdle, kLeft, kExited };
  struct Entry {
    int32_t pe;
    uint32_t version;  // also counts the repeats of kIdle
    uint32_t changes;
    State state;
    uint16_t barriers;  // that it had passed
  };
  struct Peer : Entry {
    Clock::time_point heard_at;
  };

  void announce(State state);
  void merge(const Entry& entry);

  Post& post_;
  const Clock::duration delay_;
  std::map<int, Peer> peers_;
  std::set<int> news_;
  bool any_left_ = false;
  uint16_t barriers_ = 0;
  Clock::time_point changed_at_;  // when this PE last learnt of a change
  uint64_t wait_ = 0;
  Clock::time_point waiting_since_;
  uint32_t polls_ = 0;
};

}  // namespace systole::control
