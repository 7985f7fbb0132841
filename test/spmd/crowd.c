/* A little of everything that waits, for a job with far more PEs than cores. */
#include "check.h"

enum { kRounds = 5, kElements = 3000 };

int main(void) {
  static long arrivals, lock, guarded, source[kElements], sums[kElements];
  shmem_init();
  const long me = shmem_my_pe();
  const long n = shmem_n_pes();

  for (int round = 1; round <= kRounds; round++) {
    const long ticket = shmem_long_atomic_fetch_inc(&arrivals, 0);
    CHECK(ticket >= (round - 1) * n && ticket < round * n);
    shmem_set_lock(&lock);
    shmem_long_p(&guarded, shmem_long_g(&guarded, 0) + 1, 0);
    shmem_clear_lock(&lock);
    shmem_barrier_all();
  }
  CHECK(shmem_long_g(&guarded, 0) == kRounds * n);

  for (long count = 3; count <= kElements; count *= 10) {
    for (long i = 0; i < count; i++) source[i] = me * i + count;
    shmem_sync_all();
    CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sums, source, count) == 0);
    for (long i = 0; i < count; i++) {
      CHECK_THAT(sums[i] == n * (n - 1) / 2 * i + n * count, "element %ld of %ld", i, count);
    }
  }
  shmem_finalize();
  return checks_done();
}
