/* A known number of calls of each kind, for plugins to count. */
#include <string.h>
#include <systole/coll.h>

#include "check.h"

int main(void) {
  shmem_init();
  const int me = shmem_my_pe(), pes = shmem_n_pes(), next = (me + 1) % pes;
  static long total, bits, value, sum;
  long* heap = shmem_calloc(1, sizeof *heap);
  for (long i = 0; i < 5; ++i) {
    shmem_long_p(heap, i, next);
    CHECK(shmem_long_g(heap, next) == i);
    CHECK(shmem_long_atomic_fetch_add(&total, 1, next) == i);
  }
  shmem_int64_atomic_or(&bits, 6, next);
  for (int i = 0; i < 10; ++i) shmem_barrier_all();
  CHECK(total == 5 && bits == 6);
  value = me;
  for (int i = 0; i < 10; ++i) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &value, 1);
  CHECK(sum == (long)pes * (pes - 1) / 2);

  /* 1000 bytes, in both forms, are 16 pieces of 64 each. */
  char text[1000], expected[1000];
  for (int i = 0; i < 1000; ++i) expected[i] = (char)(i % 101);
  memset(text, 0, sizeof text);
  systole_broadcast(SHMEM_TEAM_WORLD, text, expected, sizeof text, 0);
  CHECK(memcmp(text, expected, sizeof text) == 0);
  memset(text, 0, sizeof text);
  systole_request_t request =
      systole_ibroadcast(SHMEM_TEAM_WORLD, text, expected, sizeof text, pes - 1);
  systole_wait(&request);
  CHECK(memcmp(text, expected, sizeof text) == 0);

  char* all = malloc(100 * (size_t)pes);
  systole_allgather(SHMEM_TEAM_WORLD, all, expected, 100);
  CHECK(all[100 * pes - 1] == 99);
  free(all);
  shmem_finalize();
  return checks_done();
}
