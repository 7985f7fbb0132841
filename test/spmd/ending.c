/* ending HOW WHERE: the last PE goes in one way while the others are in one place. */
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systole/channel.h>
#include <systole/coll.h>
#include <unistd.h>

static long flag, lock, sync_words[SHMEM_SYNC_SIZE];
static long* block;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

/* Registered before shmem_init. In a job that is ending, its calls must not wait for anyone. */
static void late_cleanup(void) {
  shmem_free(block);
  shmem_finalize();
}

static void say_goodbye(void) { puts("exit handler"); }

static void go(const char* how) {
  /* UCX 1.13 can abort a PE whose peer dies while they connect, as they do for heartbeats. */
  if (is(how, "kill") || is(how, "vanish")) usleep(300000);
  if (is(how, "kill")) raise(SIGKILL);
  if (is(how, "abort")) abort();
  if (is(how, "fail")) exit(3);
  if (is(how, "vanish")) _exit(0);
  if (is(how, "global_exit_0")) shmem_global_exit(0);
  if (is(how, "global_exit_7")) shmem_global_exit(7);
  if (is(how, "finalize")) shmem_finalize();
  exit(0);
}

static void stay(const char* where, int last) {
  if (is(where, "barrier")) shmem_barrier_all();
  if (is(where, "malloc")) shmem_malloc(8);
  if (is(where, "broadcast")) shmem_long_broadcast(SHMEM_TEAM_WORLD, block, &flag, 1, last);
  if (is(where, "active_set") && shmem_my_pe() > 0) shmem_barrier(1, 0, last, sync_words);
  if (is(where, "wait")) shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
  if (is(where, "lock")) shmem_set_lock(&lock);
  if (is(where, "receive")) systole_recv(SHMEM_TEAM_WORLD, &flag, 8, last, 0);
  if (is(where, "request")) {
    systole_request_t request = systole_ibarrier(SHMEM_TEAM_WORLD);
    systole_wait(&request);
  }
  if (is(where, "test")) {
    for (systole_request_t request = systole_ibarrier(SHMEM_TEAM_WORLD); !systole_test(&request);) {
    }
  }
  if (is(where, "finalize")) shmem_finalize();
  /* The PE that left is not needed here, however long this takes. */
  if (is(where, "slow_peer") && shmem_my_pe() == 0) shmem_long_wait_until(&flag, SHMEM_CMP_NE, 0);
  if (is(where, "slow_peer") && shmem_my_pe() == 1) {
    usleep(700000);
    shmem_long_p(&flag, shmem_long_g(&lock, last) != 0 ? 1 : 2, 0);
  }
  if (is(where, "barrier_or_busy") && shmem_my_pe() != 0) shmem_barrier_all();
  while (is(where, "busy") || is(where, "barrier_or_busy")) usleep(1000);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* pe = getenv(getenv("SYSTOLE_PE") != NULL ? "SYSTOLE_PE" : "SLURM_PROCID");
  if (is(argv[1], "skip_init") && (is(pe, "2") || is(argv[2], "nowhere"))) return 0;
  const int leaves_alone = is(argv[1], "return") && !is(argv[2], "nowhere");
  if (!leaves_alone && !is(argv[1], "finalize") && !is(argv[2], "finalize")) atexit(late_cleanup);
  shmem_init();
  atexit(say_goodbye);
  const int last = shmem_n_pes() - 1;
  block = shmem_malloc(8);
  if (shmem_my_pe() == last) shmem_set_lock(&lock);
  /* Left in their buffers. */
  printf("unflushed from %d", shmem_my_pe());
  fprintf(fopen("log", "a"), "logged by %d\n", shmem_my_pe());
  shmem_barrier_all();

  if (shmem_my_pe() == last) go(argv[1]);
  stay(argv[2], last);
  return 0;
}
