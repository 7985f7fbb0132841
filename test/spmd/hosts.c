/* hosts PLACEMENT: a job on several hosts, where PLACEMENT has a letter for each PE's host. Memory
 * is shared exactly within a host, and atomics from near and far on one word are all counted. */
#include <string.h>

#include "check.h"

static long counter, swapped, added, mark;

static void check_sharing(const char* placement, long* on_heap) {
  const int me = shmem_my_pe();
  int neighbours = 0;
  mark = *on_heap = 100 + me;
  shmem_barrier_all();
  for (int pe = 0; pe < shmem_n_pes(); pe++) {
    const int near = placement[pe] == placement[me];
    const long* global = shmem_ptr(&mark, pe);
    const long* block = shmem_ptr(on_heap, pe);
    CHECK_THAT(near ? global && *global == 100 + pe : !global, "the globals of PE %d", pe);
    CHECK_THAT(near ? block && *block == 100 + pe : !block, "the heap of PE %d", pe);
    CHECK(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) ==
          (near ? neighbours++ : -1));
    CHECK(shmem_pe_accessible(pe) && shmem_long_g(on_heap, pe) == 100 + pe);
  }
  CHECK(shmem_team_n_pes(SHMEM_TEAM_SHARED) == neighbours);
  shmem_barrier_all();
}

/* Neighbours of PE 0 are far faster, so they go on until the others have done their share. */
static void check_contention(const char* placement, long* totals) {
  enum { kUpdates, kTickets, kSwapped, kTotals };
  static long mine[kTotals], finished;
  const int near = placement[shmem_my_pe()] == placement[0];
  const long share = (getenv("TEST_EMULATED") ? 64 : 1024) / shmem_n_pes();
  long far = 0;
  for (int pe = 0; pe < shmem_n_pes(); pe++) far += placement[pe] != placement[0];

  while (near ? shmem_long_atomic_fetch(&finished, 0) < far : mine[kUpdates] < share) {
    const long ticket = shmem_long_atomic_fetch_inc(&counter, 0);
    mine[kUpdates]++;
    mine[kTickets] += ticket;
    mine[kSwapped] += shmem_long_atomic_swap(&swapped, ticket, 0);
    shmem_long_atomic_add(&added, 3, 0);
  }
  if (!near) shmem_long_atomic_inc(&finished, 0);
  shmem_barrier_all();

  CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, totals, mine, kTotals) == 0);
  const long updates = totals[kUpdates];
  CHECK(updates >= far * share && shmem_long_g(&counter, 0) == updates);
  CHECK(shmem_long_g(&added, 0) == 3 * updates);
  CHECK(totals[kTickets] == updates * (updates - 1) / 2);
  CHECK(totals[kSwapped] + shmem_long_g(&swapped, 0) == totals[kTickets]);
}

int main(int argc, char** argv) {
  shmem_init();
  CHECK(argc == 2 && strlen(argv[1]) == (size_t)shmem_n_pes());
  long* on_heap = shmem_calloc(3, sizeof(long));
  check_sharing(argv[1], on_heap);
  check_contention(argv[1], on_heap);
  shmem_finalize();
  return checks_done();
}
