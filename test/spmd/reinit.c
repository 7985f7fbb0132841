/* Initializing and finalizing more than once, nested and one after the other. */
#include "check.h"

static long kept = 5;

static int initialized(void) {
  int answer = -1;
  shmem_query_initialized(&answer);
  return answer != 0;
}

static void check_usable(long* on_heap, shmem_team_t team) {
  static long sum;
  const int n = shmem_n_pes();
  const int right = (shmem_my_pe() + 1) % n;
  const long before = kept;
  *on_heap = 0;
  shmem_barrier_all();
  shmem_long_atomic_inc(&kept, right);
  shmem_long_p(on_heap, before, right);
  shmem_barrier_all();
  CHECK(kept == before + 1 && *on_heap == before);
  CHECK(shmem_long_sum_reduce(team, &sum, on_heap, 1) == 0 && sum == n * before);
}

/* An inner finalize is a barrier, and releases nothing. */
static void check_nested(long* on_heap, shmem_team_t team) {
  int level = -1;
  shmem_init();
  CHECK(shmem_init_thread(SHMEM_THREAD_SINGLE, &level) == 0 && level >= SHMEM_THREAD_SINGLE);
  check_usable(on_heap, team);
  shmem_finalize();
  shmem_long_p(on_heap, -1, (shmem_my_pe() + 1) % shmem_n_pes());
  shmem_finalize();
  CHECK(initialized() && *on_heap == -1);
  check_usable(on_heap, team);
}

int main(void) {
  const int levels[] = {SHMEM_THREAD_SINGLE, SHMEM_THREAD_MULTIPLE, SHMEM_THREAD_FUNNELED,
                        SHMEM_THREAD_SERIALIZED};
  int first_number = -1;
  for (int round = 0; round < 4; round++) {
    int provided = -1;
    int queried = -2;
    CHECK(!initialized());
    CHECK(shmem_init_thread(levels[round], &provided) == 0 && provided >= levels[round]);
    shmem_query_thread(&queried);
    CHECK(initialized() && queried == provided);
    if (round == 0) first_number = shmem_my_pe();
    CHECK(shmem_my_pe() == first_number);

    /* None of these is freed. The block is over half of the heap, which the test sets to 32 MiB. */
    long* on_heap = shmem_calloc(20, 1 << 20);
    shmem_team_t team = SHMEM_TEAM_INVALID;
    shmem_ctx_t ctx = SHMEM_CTX_INVALID;
    CHECK(on_heap != NULL && *on_heap == 0);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team) == 0);
    CHECK(shmem_ctx_create(0, &ctx) == 0);
    check_usable(on_heap, SHMEM_TEAM_WORLD);
    check_nested(on_heap, team);

    /* The last finalize completes this, and globals keep their values beyond it. */
    shmem_ctx_long_atomic_add(ctx, &kept, 100, (shmem_my_pe() + 1) % shmem_n_pes());
    shmem_finalize();
    CHECK_THAT(kept == 5 + 103 * (round + 1), "%ld in round %d", kept, round);
  }
  CHECK(!initialized());
  return checks_done();
}
