/* ucx_fault HOW WHERE: the last PE goes in one way, while the others get from it or only wait. */
#include <shmem.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static long gets_made, never;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void on_fault(int signal) { _exit(signal == SIGSEGV ? 42 : 2); }

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const char* how = argv[1];
  const int gets = is(argv[2], "get");
  if (is(how, "handled")) signal(SIGSEGV, on_fault);
  if (is(how, "hang_up")) signal(SIGHUP, SIG_DFL);
  shmem_init();
  const int last = shmem_n_pes() - 1;
  if (shmem_my_pe() != last) {
    /* NOLINTNEXTLINE(bugprone-infinite-loop): only the fault ends it */
    while (gets) shmem_long_atomic_fetch_inc(&gets_made, last);
    shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
    return 2;
  }

  if (gets) shmem_long_wait_until(&gets_made, SHMEM_CMP_GT, 100);
  if (is(how, "crash") || is(how, "handled")) *(volatile long*)never = 1;
  if (is(how, "hang_up")) raise(SIGHUP);
  if (is(how, "kill")) raise(SIGKILL);
  if (is(how, "stop")) raise(SIGSTOP);
  if (is(how, "fail")) exit(3);
  /* Its sockets close, and the launcher sees no death. */
  if (is(how, "disconnect")) {
    for (int descriptor = 3; descriptor < 1024; descriptor++) shutdown(descriptor, SHUT_RDWR);
    raise(SIGSTOP);
  }
  /* It outlives the timeout without a call, which is no fault. */
  if (is(how, "nap")) {
    sleep(3);
    shmem_global_exit(0);
  }
  if (is(how, "cut") && system(getenv("CUT")) == 0) pause();
  return 2;
}
