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
constexpr auto kSlowYield = 500us;
// Yields are timed only for a while after the kernel's tick has fallen in one, or one was slow.
// PEs that compute make some slow too, but seldom so close together.
constexpr int kTimedAfterTick = 16;
constexpr int kTimedAfterSlow = 64;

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
  if (!all_ring_) return yield();
  const int timed = timed_yields_.load(kHint);
  if (timed == 0) {
    const long before = tick();
    yield();
    if (tick() != before) timed_yields_.store(kTimedAfterTick, kHint);
    return;
  }
  const auto start = std::chrono::steady_clock::now();
  yield();
  if (std::chrono::steady_clock::now() - start < kSlowYield) {
    timed_yields_.store(timed - 1, kHint);
    if (timed == 1) last_allowance_.store(0, kHint);
    return;
  }
  const int allowance =
      std::clamp(last_allowance_.load(kHint) * kGrowth, kFirstAllowance, kLargestAllowance);
  timed_yields_.store(kTimedAfterSlow, kHint);
  last_allowance_.store(allowance, kHint);
  sleeps_left_.store(allowance, kHint);
}

bool Doorbell::spend_sleep() { return sleeps_left_.fetch_sub(1, std::memory_order_relaxed) > 0; }

}  // namespace systole
