/* rough WHAT COMMAND: correct programs on a bad network, which PE 0 makes with the command. */
#include <string.h>
#include <systole/schedule.h>
#include <unistd.h>

#include "check.h"

enum { kWords = 4000, kRounds = 8 };
static long source[kRounds][kWords], dest[kRounds][kWords];
static int me, last;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void check_dest(void) { CHECK(memcmp(dest, source, sizeof dest) == 0); }

/* For longer than a host may be silent, so that a heartbeat that the outage broke would show. */
static void pulse(void) {
  for (int i = 0; i < 60; i++) {
    usleep(200000);
    shmem_barrier_all();
  }
}

/* No barrier has connected PEs that are three apart in a job of six. */
static void first_contact(void) {
  if (me == 0) shmem_putmem(dest, source, sizeof dest, 3);
  shmem_barrier_all();
  if (me == 3) check_dest();
}

/* It fills the link for longer than a host may be silent. */
static void bulk(void) {
  enum { kBytes = 48 << 20 };
  char* block = shmem_calloc(kBytes, 1);
  if (me == last) shmem_putmem(block, memset(block, 1, kBytes), kBytes, 0);
  shmem_barrier_all();
  CHECK(memchr(block, 0, kBytes) == NULL);
}

/* In these the last PE is done, and in shmem_finalize, long before its data has reached PE 0. */

static void broadcasts(void) {
  for (int i = 0; i < kRounds; i++)
    shmem_long_broadcast(SHMEM_TEAM_WORLD, dest[i], source[i], kWords, last);
  check_dest();
}

static void remote_gets(void) {
  if (me != 0) return;
  shmem_getmem(dest, source, sizeof dest, last);
  check_dest();
}

static void schedule(void) {
  systole_schedule_t items = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
  for (int i = 0; i < kRounds; i++) {
    systole_schedule_append(items, me == 0 ? SYSTOLE_SCHEDULE_RECV : SYSTOLE_SCHEDULE_SEND,
                            last - me, me == 0 ? dest[i] : source[i],
                            systole_layout_contiguous(sizeof dest[i]), NULL, NULL, NULL, NULL);
  }
  systole_schedule_commit(items);
  systole_schedule_start(items);
  systole_schedule_wait(items);
  if (me == 0) check_dest();
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  for (int i = 0; i < kRounds * kWords; i++) source[i / kWords][i % kWords] = i + 1;
  shmem_init();
  me = shmem_my_pe();
  last = shmem_n_pes() - 1;
  const int is_slow = !is(argv[1], "pulse") && !is(argv[1], "first_contact");
  if (!is_slow) shmem_barrier_all();
  if (me == 0) CHECK(system(argv[2]) == 0);
  if (is_slow) shmem_barrier_all();

  if (is(argv[1], "pulse")) pulse();
  if (is(argv[1], "first_contact")) first_contact();
  if (is(argv[1], "broadcasts")) broadcasts();
  if (is(argv[1], "bulk")) bulk();
  if (is(argv[1], "gets")) remote_gets();
  if (is(argv[1], "schedule")) schedule();
  shmem_finalize();
  return checks_done();
}
