// A worker's ready VDPs, in an array with priorities or balancing. Any thread may use it.
#pragma once

#include <queue>

#include "runtime/dataflow/vdp.hpp"

namespace systole::prt {

class alignas(2 * kLine) Ranking {
 public:
  void put(Vdp& vdp) {
    const std::scoped_lock guard(lock_);
    heap_.push({vdp.priority, next_place_--, &vdp});
    is_empty_.store(false, std::memory_order_relaxed);
  }

  // That with the highest priority, and of those the oldest; null if there is none.
  Vdp* take() {
    if (empty()) return nullptr;
    const std::scoped_lock guard(lock_);
    if (heap_.empty()) return nullptr;
    Vdp* vdp = heap_.top().vdp;
    heap_.pop();
    is_empty_.store(heap_.empty(), std::memory_order_relaxed);
    return vdp;
  }

  // Relaxed: a hint; the lock orders the rest.
  bool empty() const { return is_empty_.load(std::memory_order_relaxed); }

 private:
  struct Entry {
    auto operator<=>(const Entry&) const = default;

    int priority;
    int64_t place;
    Vdp* vdp;
  };

  support::SpinLock lock_;
  std::atomic<bool> is_empty_ = true;
  int64_t next_place_ = 0;
  std::priority_queue<Entry> heap_;
};

}  // namespace systole::prt
