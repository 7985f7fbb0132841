/* A program that is its own profiler: it replaces routines, and reaches the library by pshmem_. */
#include <pshmem.h>

#include "check.h"

static int long_puts, barriers, quiets;

void shmem_long_put(long* dest, const long* source, size_t nelems, int pe) {
  long_puts++;
  pshmem_long_put(dest, source, nelems, pe);
}

void shmem_barrier_all(void) {
  barriers++;
  pshmem_barrier_all();
}

void shmem_quiet(void) {
  quiets++;
  pshmem_quiet();
}

int main(void) {
  static long lock, sum;
  pshmem_init();
  const int n = pshmem_n_pes();
  const int right = (pshmem_my_pe() + 1) % n;
  const long sent[] = {1, 2, 3, 4};
  long* received = shmem_calloc(4, sizeof(long));

  shmem_long_put(&received[0], &sent[0], 1, right);
  /* The library ignores it, so it does not turn this profiler off. */
  shmem_pcontrol(0, "anything", 2.5);
  shmem_put(&received[1], &sent[1], 1, right);
  pshmem_long_put(&received[2], &sent[2], 1, right);
  shmem_ctx_long_put(SHMEM_CTX_DEFAULT, &received[3], &sent[3], 1, right);
  shmem_barrier_all();
  for (int i = 0; i < 4; i++) CHECK(received[i] == sent[i]);

  /* These include barriers and quiets, but a profiler must not see the library's own. */
  shmem_set_lock(&lock);
  shmem_clear_lock(&lock);
  CHECK(pshmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, received, 1) == 0 && sum == n);
  shmem_free(received);
  shmem_finalize();
  CHECK_THAT(long_puts == 2 && barriers == 1 && quiets == 0, "%d puts, %d barriers, %d quiets",
             long_puts, barriers, quiets);
  return checks_done();
}
