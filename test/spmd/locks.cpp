// Locks: mutual exclusion, shmem_test_lock, and service in the order of arrival.
#define SYSTOLE_NO_GENERICS
#include <sched.h>

#include "fixture.hpp"

namespace {

// The holder gives up its core between reading and writing, so a second holder loses an update.
void check_exclusion(long* lock) {
  constexpr long kRounds = 200;
  static long counter;
  const int home = n_pes() - 1;
  counter = 0;
  shmem_barrier_all();
  for (long round = 0; round < kRounds; round++) {
    if (round % 3 != 0 || shmem_test_lock(lock) != 0) shmem_set_lock(lock);
    const long next = shmem_long_g(&counter, home) + 1;
    if (round % 4 == 0) sched_yield();
    // No quiet: shmem_clear_lock completes the put.
    shmem_long_put_nbi(&counter, &next, 1, home);
    shmem_clear_lock(lock);
  }
  shmem_barrier_all();
  CHECK(shmem_long_g(&counter, home) == kRounds * n_pes());
  shmem_barrier_all();
}

void check_test_lock(long* lock, long* other) {
  for (int holder = 0; holder < n_pes(); holder++) {
    if (me() == holder) CHECK(shmem_test_lock(lock) == 0);
    shmem_barrier_all();
    if (me() != holder) CHECK(shmem_test_lock(lock) == 1);
    if (left() == holder) {
      CHECK(shmem_test_lock(other) == 0);
      shmem_clear_lock(other);
    }
    shmem_barrier_all();
    if (me() == holder) shmem_clear_lock(lock);
    shmem_barrier_all();
  }
}

// The holder calls up the others one by one, then releases the lock and at once queues again.
bool served_in_order(long* lock, int holder, int direction, useconds_t gap) {
  static int called, queueing, served, misplaced;
  const int n = n_pes();
  const int place = ((me() - holder) * direction + n - 1 + n) % n;
  called = queueing = served = misplaced = 0;
  shmem_barrier_all();
  if (me() == holder) {
    shmem_set_lock(lock);
    for (int i = 1; i < n; i++) {
      shmem_int_atomic_set(&called, 1, (holder + i * direction + n) % n);
      shmem_int_wait_until(&queueing, SHMEM_CMP_EQ, i);
      usleep(gap);
    }
    shmem_clear_lock(lock);
  } else {
    shmem_int_wait_until(&called, SHMEM_CMP_EQ, 1);
    shmem_int_atomic_inc(&queueing, holder);
  }
  shmem_set_lock(lock);
  if (shmem_int_atomic_fetch_inc(&served, holder) != place)
    shmem_int_atomic_inc(&misplaced, holder);
  shmem_clear_lock(lock);
  shmem_barrier_all();
  const bool in_order = shmem_int_g(&misplaced, holder) == 0;
  shmem_barrier_all();
  return in_order;
}

// Nothing tells when a PE has joined the queue. On a busy machine a gap can be too short, so a
// failure is tried again with a longer one.
void check_first_come_first_served(long* lock, int holder, int direction) {
  bool in_order = false;
  for (useconds_t gap : {5'000, 50'000, 500'000}) {
    in_order = in_order || served_in_order(lock, holder, direction, gap);
  }
  CHECK_THAT(in_order, "holder %d, direction %d", holder, direction);
}

}  // namespace

int main() {
  shmem_init();
  for (const Memory& memory : symmetric_memories<4 * sizeof(long)>()) {
    auto* words = reinterpret_cast<long*>(memory.base);
    memset(words, kGuard, 4 * sizeof(long));
    words[1] = words[2] = 0;
    shmem_barrier_all();
    check_exclusion(&words[1]);
    check_test_lock(&words[1], &words[2]);
    check_first_come_first_served(&words[1], 0, -1);
    check_first_come_first_served(&words[2], n_pes() / 2, 1);
    CHECK(holds_only(&words[0], sizeof(long), kGuard) &&
          holds_only(&words[3], sizeof(long), kGuard));
  }
  shmem_finalize();
  return checks_done();
}
