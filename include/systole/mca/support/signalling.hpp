// Signals, waits and barriers in device memory. The same code runs in a GPU's kernels and on the
// threads of a simulated device, for systole/kernel.hpp and for the entry `synchronize` of a
// module.
#pragma once

#include <systole/mca/device.h>
#include <unistd.h>

#include <chrono>
#include <systole/mca/support/anywhere.hpp>
#include <thread>
#include <type_traits>

namespace systole::support::signalling {

// ---- Words of 4 or 8 bytes, ordered for all devices and CPUs ----

template <class Word>
SYSTOLE_ANYWHERE Word acquire(const Word* word) {
#ifdef __CUDA_ARCH__
  Word value;
  if constexpr (sizeof(Word) == 8) {
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
  } else {
    asm volatile("ld.acquire.sys.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  }
  return value;
#else
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
#endif
}

template <class Word>
SYSTOLE_ANYWHERE void release(Word* word, Word value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Word) == 8) {
    asm volatile("st.release.sys.u64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
  } else {
    asm volatile("st.release.sys.u32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
  }
#else
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
#endif
}

// Returns the old value. It both acquires and releases.
template <class Word>
SYSTOLE_ANYWHERE Word update(systole_device_atomic_op_t op, Word* word, Word value,
                             Word expected = 0) {
  if (op == SYSTOLE_DEVICE_FETCH) return acquire(word);
#ifdef __CUDA_ARCH__
  using Bits = std::conditional_t<sizeof(Word) == 8, unsigned long long, unsigned>;
  auto* bits = reinterpret_cast<Bits*>(word);
  const auto operand = static_cast<Bits>(value);
  __threadfence_system();
  const Bits old = op == SYSTOLE_DEVICE_SWAP  ? atomicExch_system(bits, operand)
                   : op == SYSTOLE_DEVICE_ADD ? atomicAdd_system(bits, operand)
                   : op == SYSTOLE_DEVICE_AND ? atomicAnd_system(bits, operand)
                   : op == SYSTOLE_DEVICE_OR  ? atomicOr_system(bits, operand)
                   : op == SYSTOLE_DEVICE_XOR
                       ? atomicXor_system(bits, operand)
                       : atomicCAS_system(bits, static_cast<Bits>(expected), operand);
  __threadfence_system();
  return static_cast<Word>(old);
#else
  constexpr int kOrder = __ATOMIC_ACQ_REL;
  if (op == SYSTOLE_DEVICE_SWAP) return __atomic_exchange_n(word, value, kOrder);
  if (op == SYSTOLE_DEVICE_ADD) return __atomic_fetch_add(word, value, kOrder);
  if (op == SYSTOLE_DEVICE_AND) return __atomic_fetch_and(word, value, kOrder);
  if (op == SYSTOLE_DEVICE_OR) return __atomic_fetch_or(word, value, kOrder);
  if (op == SYSTOLE_DEVICE_XOR) return __atomic_fetch_xor(word, value, kOrder);
  __atomic_compare_exchange_n(word, &expected, value, false, kOrder, __ATOMIC_ACQUIRE);
  return expected;
#endif
}

SYSTOLE_ANYWHERE inline bool holds(uint64_t seen, int cmp, uint64_t value) {
  if (seen == value) return cmp == SHMEM_CMP_EQ || cmp == SHMEM_CMP_GE || cmp == SHMEM_CMP_LE;
  return cmp == SHMEM_CMP_NE || (seen < value ? cmp == SHMEM_CMP_LT || cmp == SHMEM_CMP_LE
                                              : cmp == SHMEM_CMP_GT || cmp == SHMEM_CMP_GE);
}

SYSTOLE_ANYWHERE inline bool is_comparison(int cmp) {
  return holds(0, cmp, 0) || holds(0, cmp, 1) || holds(1, cmp, 0);
}

// ---- Mistakes ----

// With their details.
enum Fault : uint32_t {
  kNoFault,
  kWaitExpired,     // the comparison, the value wanted and the one seen
  kBarrierExpired,  // the member that is missing
  kBadRank,         // it, and the window's size
  kOutside,         // the offset, the length and the window's
  kMisaligned,      // the offset and the word's size
  kBadConstant,     // it
  kNoAtomics
};

// On a GPU this ends all the process's kernels, and CUDA's own waits then fail too.
[[noreturn]] SYSTOLE_ANYWHERE inline void halt() {
#ifdef __CUDA_ARCH__
  __trap();
  __builtin_unreachable();
#else
  for (;;) pause();
#endif
}

[[noreturn]] SYSTOLE_ANYWHERE inline void raise(systole_guard_t& guard, Fault fault,
                                                uint64_t first = 0, uint64_t second = 0,
                                                uint64_t third = 0) {
  if (update(SYSTOLE_DEVICE_ADD, &guard.claims, 1U) == 0) {
    guard.details[0] = first;
    guard.details[1] = second;
    guard.details[2] = third;
    release(&guard.fault, uint32_t{fault});
#ifdef __CUDA_ARCH__
    __threadfence_system();
#else
    guard.report(&guard);
#endif
  }
  while (acquire(&guard.fault) == kNoFault) continue;
  halt();
}

// ---- Signals, waits and barriers ----

// One of them, from its start on.
class Step {
 public:
  SYSTOLE_ANYWHERE explicit Step(const systole_device_sync_t& sync) : sync_(sync) {
    if (sync.op == SYSTOLE_DEVICE_SIGNAL_SET) release(sync.word, sync.value);
    if (sync.op == SYSTOLE_DEVICE_SIGNAL_ADD) update(SYSTOLE_DEVICE_ADD, sync.word, sync.value);
    if (sync.op != SYSTOLE_DEVICE_BARRIER) return;
    // Only stores, as GPUs on PCIe have no atomics between them. The count is on the device, so
    // that a graph can be launched again.
    const systole_window_t& window = sync.window;
    sync_.value = acquire(&window.own.flags[window.size]) + 1;
    release(&window.own.flags[window.size], sync_.value);
    for (int rank = 0; rank < window.size; ++rank)
      release(&window.members[rank].flags[window.rank], sync_.value);
  }

  // It does not block. Past the deadline it ends the job.
  SYSTOLE_ANYWHERE bool is_over() {
    const systole_window_t& window = sync_.window;
    if (sync_.op == SYSTOLE_DEVICE_WAIT) {
      const uint64_t seen = acquire(sync_.word);
      if (holds(seen, sync_.cmp, sync_.value)) return true;
      if (has_expired())
        raise(*window.guard, kWaitExpired, static_cast<uint64_t>(sync_.cmp), sync_.value, seen);
      return false;
    }
    if (sync_.op != SYSTOLE_DEVICE_BARRIER) return true;
    while (heard_ < window.size && acquire(&window.own.flags[heard_]) >= sync_.value) ++heard_;
    if (heard_ < window.size && has_expired())
      raise(*window.guard, kBarrierExpired, static_cast<uint64_t>(heard_));
    return heard_ == window.size;
  }

  SYSTOLE_ANYWHERE void finish() {
    while (!is_over()) {
#ifndef __CUDA_ARCH__
      std::this_thread::yield();
#endif
    }
  }

 private:
  static SYSTOLE_ANYWHERE uint64_t nanoseconds() {
#ifdef __CUDA_ARCH__
    uint64_t time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
#else
    return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                 std::chrono::nanoseconds(1));
#endif
  }

  // The guard lies across the bus, so it is read once a millisecond.
  SYSTOLE_ANYWHERE bool has_expired() {
    const uint64_t now = nanoseconds();
    if (began_ == 0 || now < began_) began_ = looked_ = now;
    if (now - looked_ < 1'000'000) return false;
    looked_ = now;
    if (acquire(&sync_.window.guard->stop) != 0) halt();
    return now - began_ > sync_.window.guard->patience;
  }

  systole_device_sync_t sync_;
  int heard_ = 0;
  uint64_t began_ = 0, looked_ = 0;
};

}  // namespace systole::support::signalling
