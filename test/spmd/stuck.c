/* stuck HOW: jobs in which every PE waits, for ever or until something unusual happens. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <systole/channel.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

/* Long enough for two rounds of the search for a deadlock. */
enum { kSeconds = 9 };

static long* flag;
static long lock, word;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void set_flag(int signal) {
  (void)signal;
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

static void* set_flag_later(void* unused) {
  sleep(kSeconds);
  set_flag(0);
  return unused;
}

static void wait_for_each_other(int me) {
  if (me == 0) shmem_set_lock(&lock);
  shmem_barrier_all();
  if (me == 0) shmem_long_wait_until(&word, SHMEM_CMP_EQ, 5);
  if (me == 1) shmem_set_lock(&lock);
  if (me == 2) systole_recv(SHMEM_TEAM_WORLD, &word, 8, 0, 77);
}

static void arrange_for_flag(const char* how) {
  pthread_t thread;
  if (is(how, "thread")) pthread_create(&thread, NULL, set_flag_later, NULL);
  if (is(how, "child") && fork() == 0) {
    set_flag_later(NULL);
    _exit(0);
  }
  if (is(how, "grandchild") && fork() == 0) {
    if (fork() == 0) set_flag_later(NULL);
    _exit(0);
  }
  if (is(how, "grandchild")) wait(NULL);
  if (is(how, "handler")) {
    signal(SIGALRM, set_flag);
    alarm(kSeconds);
  }
  if (is(how, "sleeps")) set_flag_later(NULL);
  if (is(how, "computes")) {
    for (const time_t end = time(NULL) + kSeconds; time(NULL) < end;) {
    }
    set_flag(0);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  prctl(PR_SET_NAME, "systole-stuck"); /* its threads then have a name like the library's */
  shmem_init();
  const int me = shmem_my_pe();
  flag = shmem_calloc(1, sizeof *flag);
  if (is(argv[1], "deadlock")) {
    wait_for_each_other(me);
  } else if (is(argv[1], "traffic")) {
    /* Every PE is in a wait nearly all the time, and a token goes round. */
    const int next = (me + 1) % shmem_n_pes();
    const time_t end = time(NULL) + kSeconds;
    for (long more = 1; more != 0;) {
      more = time(NULL) < end;
      if (me == 0) systole_send(SHMEM_TEAM_WORLD, &more, 8, next, 0);
      if (me != 0) systole_recv(SHMEM_TEAM_WORLD, &more, 8, me - 1, 0);
      if (me != 0) systole_send(SHMEM_TEAM_WORLD, &more, 8, next, 0);
      if (me == 0) systole_recv(SHMEM_TEAM_WORLD, &more, 8, shmem_n_pes() - 1, 0);
      if (me == 0) usleep(5000);
    }
  } else if (me == shmem_n_pes() - 1) {
    arrange_for_flag(argv[1]);
    shmem_long_wait_until(flag, SHMEM_CMP_EQ, 1);
  }
  shmem_barrier_all();
  CHECK(shmem_long_g(&word, 0) == 0);
  shmem_finalize();
  return checks_done();
}
