// Notices a host that has gone silent, whether or not anyone is talking to it.
//
// The PEs form a ring by number, and a PE beats for the next one only where that is on another
// host. Any cut between hosts severs such a step, and no PE has more than two.
#pragma once

#include "port.hpp"

namespace systole::engine {

class Heartbeat : Pinned {
 public:
  // Before a fence of the boot module.
  explicit Heartbeat(Network& network);
  // After it.
  void start();
  // The progress thread's duty.
  void attend();
  // For any thread. False for a moment after the start: UCX aborts a PE that finalizes while its
  // connections are being made.
  bool is_settled() const { return is_connected_ || Clock::now() > settles_by_; }

 private:
  int previous_;
  int next_;
  Network& network_;
  bool listens_ = false;
  bool beats_ = false;
  std::string previous_host_;

  std::unique_ptr<Port> port_;
  Clock::duration interval_{};
  Clock::time_point next_tick_;
  Clock::time_point settles_by_;
  std::atomic<bool> is_connected_ = true;  // sequentially consistent: on no fast path
  uint64_t arrivals_ = 0;
  // Ticks are counted, and not seconds, so that a job survives being suspended as a whole.
  int silent_ticks_ = 0;
};

}  // namespace systole::engine
