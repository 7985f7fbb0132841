/* The job's memory and descriptors. */
#ifndef SYSTOLE_TEST_STRESS_USAGE_H
#define SYSTOLE_TEST_STRESS_USAGE_H

#include <dirent.h>
#include <malloc.h>

#include "lane.h"

typedef struct {
  long resident_kib, allocated_kib, descriptors, round;
} Usage;

/* Resident memory is the PE's share, so that a peer's page does not count again when it is read. */
static Usage usage(void) {
  Usage now = {.round = rounds_begun};
  FILE* file = fopen("/proc/self/smaps_rollup", "re");
  CHECK(file != NULL);
  char line[256];
  while (fgets(line, sizeof line, file)) {
    if (!strncmp(line, "Pss_Anon:", 9) || !strncmp(line, "Pss_Shmem:", 10)) {
      now.resident_kib += strtol(strchr(line, ':') + 1, NULL, 10);
    }
  }
  fclose(file);
  const struct mallinfo2 heap = mallinfo2();
  now.allocated_kib = (long)((heap.uordblks + heap.hblkhd) / 1024);
  DIR* folder = opendir("/proc/self/fd");
  CHECK(folder != NULL);
  for (const struct dirent* entry; (entry = readdir(folder));) {
    now.descriptors += entry->d_name[0] != '.';
  }
  closedir(folder);
  /* The job's totals, and nobody moves on before all have looked. */
  systole_allreduce(SHMEM_TEAM_WORLD, &now, &now, 3, SYSTOLE_INT64, SYSTOLE_SUM);
  return now;
}

static Usage show_usage(void) {
  const Usage now = usage();
  if (me != 0) return now;
  printf("round %ld: %ld KiB resident, %ld KiB from malloc, %ld descriptors\n", rounds_begun,
         now.resident_kib, now.allocated_kib, now.descriptors);
  fflush(stdout);
  return now;
}

/* Pools and caches may still reach a new high. A leak passes any such margin in a long run. */
static void verify_flat(const Usage* samples, int count) {
  const Usage end = samples[count - 1];
  /* A third of the rounds, not of the time: the machine may have been busier at first. */
  Usage warm = samples[count > 1];
  for (int i = 2; i < count - 1; ++i) {
    if (labs(3 * samples[i].round - end.round) < labs(3 * warm.round - end.round))
      warm = samples[i];
  }
#ifndef SANITIZED /* a sanitizer holds freed memory back, and finds leaks itself */
  const long margin_kib = 1024L * pes * (1 + n_lanes);
  VERIFY(lanes, end.resident_kib - warm.resident_kib <= margin_kib,
         "resident memory grew by %ld KiB", end.resident_kib - warm.resident_kib);
  VERIFY(lanes, end.allocated_kib - warm.allocated_kib <= margin_kib, "malloc's grew by %ld KiB",
         end.allocated_kib - warm.allocated_kib);
#endif
  /* A provider's heartbeat may come late, with a connection to one PE and from another. */
  VERIFY(lanes, end.descriptors - warm.descriptors <= 2L * pes, "%ld more descriptors",
         end.descriptors - warm.descriptors);
}

#endif
