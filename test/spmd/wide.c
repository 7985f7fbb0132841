/* wide [close]: on a host with many PEs, each maps only those that it deals with. */
#define _GNU_SOURCE
#include <string.h>
#include <unistd.h>

#include "check.h"

static int heaps_mapped(void) {
  FILE* maps = fopen("/proc/self/maps", "re");
  CHECK(maps != NULL);
  int count = 0;
  for (char line[512]; fgets(line, sizeof line, maps);)
    count += strstr(line, " 00000000 ") && strstr(line, "systole-heap");
  fclose(maps);
  return count;
}

int main(int argc, char** argv) {
  (void)argv;
  static long one = 1, sum, visits;
  shmem_init();
  const int pes = shmem_n_pes();
  if (argc > 1) closefrom(3);
  shmem_barrier_all();
  CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &one, 1) == 0 && sum == pes);
  CHECK(shmem_team_n_pes(SHMEM_TEAM_SHARED) == pes);
  CHECK_THAT(argc > 1 || heaps_mapped() < pes / 2, "%d heaps", heaps_mapped());
  for (int pe = 0; shmem_my_pe() == 1 && pe < pes; pe++) {
    pe % 2 == 0 ? shmem_long_atomic_inc(&visits, pe) : (void)++*(long*)shmem_ptr(&visits, pe);
  }
  shmem_barrier_all();
  CHECK(visits == 1 && (shmem_my_pe() != 1 || heaps_mapped() == pes));
  shmem_finalize();
  return checks_done();
}
