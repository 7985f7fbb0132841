// How a wait gives up its CPU: by yielding, or by sleeping on a futex that the PEs of a host share.
//
// A yield is the quickest way to let another PE run. But beside a program that computes, it gives
// away a whole time slice, while a thread that wakes from a sleep gets the CPU at once. So after
// slow yields the next waits sleep, and more of them each time that yields are still slow.
//
// Every sleep has a timeout, because a plain store wakes nobody. A missed ring thus costs only
// time, and whoever rings needs no fence to look for sleepers. All that is relaxed here is a hint.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace systole {

class Doorbell {
 public:
  // Of the shared memory, which is zero at first.
  static size_t bytes_for(int pes) { return sizeof(Group) * (1 + groups_for(pes)); }

  // Waits replace yields by sleeps only if `all_ring`: a network's messages would go unnoticed.
  void connect(void* memory, int rank_on_host, int pes, bool all_ring);
  void disconnect() { connect(own_.data(), 0, 1, false); }

  const uint32_t* sleepers() const { return &groups_[-1].sleepers; }
  bool any_asleep() const { return __atomic_load_n(sleepers(), __ATOMIC_RELAXED) != 0; }
  void ring(int rank_on_host) const { ring(group_of(rank_on_host), bit_of(rank_on_host)); }
  void ring_all() const;

  // Asks to be woken. The caller then polls once more, and passes the result to `sleep`.
  uint32_t listen() const;
  void sleep(uint32_t rings, std::chrono::nanoseconds longest) const;

  // Calls `yield`, and notes whether it was slow.
  void watch(void (*yield)());
  // For each wait that has to give up its CPU, and after each slow yield.
  bool should_sleep() { return sleeps_left_.load(std::memory_order_relaxed) > 0 && spend_sleep(); }

 private:
  // A futex tells this many sleepers apart.
  static constexpr unsigned kGroupSize = 32;
  struct Group {
    uint32_t sleepers;  // a bit for each
    uint32_t rings;     // the futex
  };

  static size_t groups_for(int pes) { return static_cast<size_t>(pes - 1) / kGroupSize + 1; }
  static uint32_t bit_of(int rank) { return 1U << static_cast<unsigned>(rank) % kGroupSize; }
  Group& group_of(int rank) const { return groups_[static_cast<unsigned>(rank) / kGroupSize]; }
  void ring(Group& group, uint32_t bits) const;
  bool spend_sleep();

  std::array<Group, 2> own_{};
  Group* groups_ = &own_[1];  // before the first is one that counts the sleepers of all
  int rank_ = 0;
  int pes_ = 1;
  bool all_ring_ = false;

  std::atomic<int> sleeps_left_ = 0;
  std::atomic<int> last_allowance_ = 0;
  std::atomic<int> timed_yields_ = 0;
};

}  // namespace systole
