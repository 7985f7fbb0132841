/* many teams|contexts COUNT: makes that many at once, and then uses each. */
#include <string.h>

#include "check.h"

static void many_teams(long count) {
  static long mine, sum;
  const long n = shmem_n_pes();
  shmem_team_t* teams = calloc((size_t)count, sizeof(shmem_team_t));
  for (long i = 0; i < count; i++) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, (int)n, NULL, 0, &teams[i]) == 0);
  }
  for (long i = 0; i < count; i++) {
    mine = i;
    CHECK(shmem_long_sum_reduce(teams[i], &sum, &mine, 1) == 0 && sum == i * n);
  }
  free(teams);
}

static void many_contexts(long count) {
  static long arrivals;
  shmem_ctx_t* contexts = calloc((size_t)count, sizeof(shmem_ctx_t));
  for (long i = 0; i < count; i++) CHECK(shmem_ctx_create(0, &contexts[i]) == 0);
  for (long i = 0; i < count; i++) {
    shmem_ctx_long_atomic_inc(contexts[i], &arrivals, (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_ctx_quiet(contexts[i]);
  }
  shmem_barrier_all();
  CHECK(arrivals == count);
  free(contexts);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  shmem_init();
  (strcmp(argv[1], "teams") == 0 ? many_teams : many_contexts)(atol(argv[2]));
  shmem_finalize();
  return checks_done();
}
