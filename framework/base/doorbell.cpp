#include "framework/base/doorbell.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <ctime>

namespace systole {
namespace {

using namespace std::chrono_literals;

// A sleep costs some 10 us more than a quick yield, and a slow yield milliseconds. So even if the
// load has gone, these sleeps cost less than the yields that led to them.
constexpr int kFirstAllowance = 32;
constexpr int kGrowth = 8;
constexpr int kLargestAllowance = 16384;
// A yield counts as slow if the kernel's tick falls in it. A quick one does by chance, but seldom
// within this many of another.
constexpr unsigned kCloseTogether = 16;

// Several times cheaper than the precise clock.
long tick() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_nsec;
}

}  // namespace

void Doorbell::connect(void* memory, int rank_on_host, int pes, bool all_ring) {
  groups_ = static_cast<Group*>(memory) + 1;
  rank_ = rank_on_host;
  pes_ = pes;
  all_ring_ = all_ring;
  sleeps_left_ = 0;
}

// Sequentially consistent: a ring that clears a sleeper's bit then changes the count that it read.
uint32_t Doorbell::listen() const {
  Group& group = group_of(rank_);
  const uint32_t rings = __atomic_load_n(&group.rings, __ATOMIC_SEQ_CST);
  if ((__atomic_fetch_or(&group.sleepers, bit_of(rank_), __ATOMIC_SEQ_CST) & bit_of(rank_)) == 0)
    __atomic_fetch_add(&groups_[-1].sleepers, 1, __ATOMIC_SEQ_CST);
  return rings;
}

void Doorbell::ring(Group& group, uint32_t bits) const {
  if ((__atomic_load_n(&group.sleepers, __ATOMIC_RELAXED) & bits) == 0) return;
  bits &= __atomic_fetch_and(&group.sleepers, ~bits, __ATOMIC_SEQ_CST);
  if (bits == 0) return;
  __atomic_fetch_sub(&groups_[-1].sleepers, std::popcount(bits), __ATOMIC_SEQ_CST);
  __atomic_fetch_add(&group.rings, 1, __ATOMIC_SEQ_CST);
  syscall(SYS_futex, &group.rings, FUTEX_WAKE_BITSET, INT_MAX, nullptr, nullptr, bits);
}

void Doorbell::ring_all() const {
  for (size_t group = 0; group < groups_for(pes_); ++group) ring(groups_[group], ~0U);
}

void Doorbell::sleep(uint32_t rings, std::chrono::nanoseconds longest) const {
  const auto until = std::chrono::steady_clock::now().time_since_epoch() + longest;
  const timespec time{until / 1s, until % 1s / 1ns};
  syscall(SYS_futex, &group_of(rank_).rings, FUTEX_WAIT_BITSET, rings, &time, nullptr,
          bit_of(rank_));
}

void Doorbell::watch(void (*yield)()) {
  constexpr auto kHint = std::memory_order_relaxed;
  const long before = all_ring_ ? tick() : 0;
  yield();
  if (!all_ring_) return;
  const unsigned quick = quick_yields_.load(kHint);
  if (tick() == before)
    return quick_yields_.store(std::min<unsigned>(quick + 1, UINT16_MAX), kHint);
  quick_yields_.store(0, kHint);
  const int allowance = quick < kCloseTogether ? std::clamp(last_allowance_.load(kHint) * kGrowth,
                                                            kFirstAllowance, kLargestAllowance)
                                               : 0;
  last_allowance_.store(allowance, kHint);
  sleeps_left_.store(allowance, kHint);
}

bool Doorbell::spend_sleep() { return sleeps_left_.fetch_sub(1, std::memory_order_relaxed) > 0; }

}  // namespace systole
