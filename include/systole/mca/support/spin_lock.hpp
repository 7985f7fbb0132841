#pragma once

#include <sched.h>
#include <sys/single_threaded.h>

#include <atomic>

namespace systole::support {

// For short sections. In a process with one thread it takes no atomic instruction, which would have
// to wait for the stores that were just made to a peer's cache lines.
class SpinLock {
 public:
  bool try_lock() {
    // Relaxed for the look; acquire and release pass the guarded data from holder to holder.
    if (held_.load(std::memory_order_relaxed)) return false;
    if (__libc_single_threaded == 0) return !held_.exchange(true, std::memory_order_acquire);
    held_.store(true, std::memory_order_relaxed);
    return true;
  }
  void lock() {
    for (int tries = 0; !try_lock(); ++tries) {
      if (tries > 256) sched_yield();
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace systole::support
