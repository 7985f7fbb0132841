// Locks, as the queue lock of Mellor-Crummey and Scott (1991): first come, first served, and each
// PE waits on its own memory. They use only atomics, so they work over any component.
#include "runtime/shmem/define.hpp"

#include "runtime/shmem/atomic.hpp"

namespace systole {
namespace {

// The user's long is two words. The first, on the lock's home PE, is the last PE in the queue. The
// second, on every PE, is its place in the queue. A PE is stored as its number + 1.
class Lock {
 public:
  Lock(const char* function, long* lock)
      : function_(function),
        runtime_(running(function)),
        tail_(reinterpret_cast<uint32_t*>(lock)),
        node_(tail_ + 1),
        me_(static_cast<uint32_t>(runtime_.job().pe) + 1),
        // Arrays of locks spread over the PEs.
        home_(
            static_cast<int>(check_word(function, "lock", lock, sizeof *lock, Use::kWrite).offset /
                             sizeof *lock % static_cast<size_t>(runtime_.job().n_pes))) {}

  void set() {
    if (!claim_node()) {
      fail(function_, "lock ", tail_,
           " is already held or awaited by this PE, or did not start as 0");
    }
    const uint32_t ahead = fetching<Amo::kSwap>(tail_, home_, me_);
    if (ahead == 0) return;
    if (ahead > static_cast<uint32_t>(runtime_.job().n_pes)) {
      fail(function_, "lock ", tail_, " did not start as 0");
    }
    fetching<Amo::kAdd>(node_, pe(ahead), me_);
    wake(pe(ahead));
    wait_for(kGranted, pe(ahead));
  }

  bool test() {
    if (claim_node()) {
      if (fetching<Amo::kCompareSwap>(tail_, home_, me_, 0) == 0) return true;
      fetching<Amo::kSwap>(node_, pe(me_), 0);
    }
    runtime_.progress().poll();
    return false;
  }

  void clear() {
    if ((node() & kQueued) == 0) fail(function_, "lock ", tail_, " is not held by this PE");
    runtime_.quiet_for_barrier();
    uint32_t next = node() & kNext;
    if (next == 0 && fetching<Amo::kCompareSwap>(tail_, home_, 0, me_) != me_) {
      next = wait_for(kNext, -1);
    }
    // Handing over comes first: the next PE is waiting, and no longer touches this node.
    if (next != 0) {
      fetching<Amo::kAdd>(node_, pe(next), kGranted);
      wake(pe(next));
    }
    fetching<Amo::kSwap>(node_, pe(me_), 0);
  }

 private:
  static_assert(sizeof(long) == 2 * sizeof(uint32_t));
  static constexpr uint32_t kQueued = 1U << 31U;
  static constexpr uint32_t kGranted = 1U << 30U;
  static constexpr uint32_t kNext = kGranted - 1;

  static int pe(uint32_t stored) { return static_cast<int>(stored) - 1; }

  void wake(int target) const {
    if (runtime_.progress().doorbell.any_asleep()) runtime_.wake(target);
  }

  // Always the fetching form, which is complete on return.
  template <Amo kOp>
  uint32_t fetching(uint32_t* word, int target, uint32_t value, uint32_t expected = 0) const {
    return atomic<kOp, Result::kFetched>(function_, SHMEM_CTX_DEFAULT, word, target, value,
                                         expected);
  }

  bool claim_node() const { return fetching<Amo::kCompareSwap>(node_, pe(me_), kQueued, 0) == 0; }

  // Acquire: with the grant come the last holder's writes.
  uint32_t node() const { return __atomic_load_n(node_, __ATOMIC_ACQUIRE); }

  uint32_t wait_for(uint32_t bits, int from) const {
    struct Queued {
      int ahead;
      const void* lock;
      const Memory& memory;

      static int awaits(void* self, int pe) {
        return awaits_just(&static_cast<Queued*>(self)->ahead, pe);
      }
      static Description describe(void* self) {
        const auto& [ahead, lock, memory] = *static_cast<Queued*>(self);
        return cat("for the lock ", memory.place_text(lock),
                   ahead >= 0 ? cat(", behind PE ", ahead)
                              : ", to hand it to a PE that is joining its queue");
      }
    } queued{from, tail_, runtime_.memory()};
    const TraceSpan span(runtime_.trace(Layer::kRma), function_, from);
    Waiter waiter(runtime_.progress(), {function_, &queued, Queued::awaits, Queued::describe});
    while ((node() & bits) == 0) waiter.pause();
    return node() & bits;
  }

  const char* function_;
  Runtime& runtime_;
  uint32_t* tail_;
  uint32_t* node_;
  uint32_t me_;
  int home_;
};

}  // namespace
}  // namespace systole

SYSTOLE_ROUTINE(void, shmem_set_lock, (long* lock)) { systole::Lock("shmem_set_lock", lock).set(); }

SYSTOLE_ROUTINE(int, shmem_test_lock, (long* lock)) {
  return systole::Lock("shmem_test_lock", lock).test() ? 0 : 1;
}

SYSTOLE_ROUTINE(void, shmem_clear_lock, (long* lock)) {
  systole::Lock("shmem_clear_lock", lock).clear();
}
