// Notices a host that has gone silent, whether or not anyone is talking to it.
//
// The PEs form a ring by number, and a PE beats for the next one only where that is on another
// host. Any cut between hosts severs such a step, and no PE has more than two. The beats have a
// worker and a thread to themselves, so that no amount of traffic holds them up.
#pragma once

#include "library.hpp"
#include "thread.hpp"

namespace ucx {

class Heartbeat : Pinned {
 public:
  // Before a fence of the boot module.
  explicit Heartbeat(const Library& library);
  ~Heartbeat();

  // After it.
  void start();
  void stop() { thread_.stop(); }

 private:
  static ucs_status_t on_beat(void* self, const void* header, size_t header_bytes, void* data,
                              size_t bytes, const ucp_am_recv_param_t* params);
  void turn(Alarm& alarm);
  void beat();

  int previous_;
  int next_;
  bool listens_ = false;
  bool beats_ = false;
  std::string previous_host_;
  std::string next_address_;

  std::unique_ptr<Worker> worker_;
  ucp_ep_h endpoint_ = nullptr;
  void* unsent_ = nullptr;
  Clock::duration interval_;
  Clock::time_point next_tick_;
  int silent_ticks_ = 0;
  Thread thread_;
};

}  // namespace ucx
