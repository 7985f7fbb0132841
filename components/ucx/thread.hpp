// The component's own threads.
#pragma once

#include <poll.h>

#include <atomic>
#include <functional>
#include <systole/mca/support/thread.hpp>
#include <vector>

#include "common.hpp"

namespace ucx {

// What a turn of a thread wants to be woken for.
struct Alarm {
  void on(int descriptor) { descriptors.push_back({descriptor, POLLIN, 0}); }
  void at(Clock::time_point time) { deadline = std::min(deadline, time); }

  std::vector<pollfd> descriptors;
  Clock::time_point deadline = Clock::time_point::max();
};

// Takes turns, and sleeps between them.
class Thread : Pinned {
 public:
  Thread();
  ~Thread();

  void start(const char* name, std::function<void(Alarm&)> turn);
  void wake() const;
  void stop();

 private:
  void run(const std::function<void(Alarm&)>& turn) const;

  int bell_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace ucx
