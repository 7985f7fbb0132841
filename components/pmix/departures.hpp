// Which PEs are in their last finalize, and which of the others are stuck, for the runtime's check
// that a wait can never end.
//
// Each PE publishes its changes of state through PMIx, as a numbered series. Only a state that has
// lasted is published, so a job that ends promptly publishes nothing, and data that is on its way
// arrives before the news does.
#pragma once

#include <systole/mca/boot.h>

#include <map>
#include <mutex>

#include "client.hpp"

namespace pmix {

class Departures {
 public:
  explicit Departures(const Client& client) : client_(client) {}

  void begin(Clock::duration patience);
  // Call while this PE waits in its last finalize, and when that is over.
  void leaving(Clock::time_point since);
  void end();

  // What to look up next, and what that found.
  std::vector<std::string> wanted();
  void read(const Published& published);

  // As in boot.h.
  bool any() const;
  void set_idle(uint64_t stamp);
  systole_boot_state_t state(int pe, uint64_t* stamp);

 private:
  enum class State : char { kBusy = 'b', kIdle = 'i', kLeft = 'l' };
  struct Peer {
    State state = State::kBusy;
    uint32_t changes = 0;
    Clock::time_point confirmed;  // it had published no more by then
  };
  // What is forgotten at each finalize.
  struct Epoch {
    bool any = false;
    std::map<int, Peer> peers;  // empty until a PE has left
    std::vector<int> asked;
    Clock::time_point asked_at;
    Clock::time_point changed_at;  // when this PE last learnt of a change
    uint64_t wait = 0;
    Clock::time_point waiting_since;
  };

  std::string any_left_key() const { return "left." + std::to_string(n_epochs_); }
  std::string next_key(int pe);
  void change(int pe, State state);
  void announce(State state);

  const Client& client_;
  mutable std::mutex mutex_;
  Clock::duration patience_{};
  uint64_t n_epochs_ = 0;
  Epoch epoch_;
  int last_asked_ = 0;
  uint32_t polls_ = 0;
};

}  // namespace pmix
