/* crash HOW: the last PE dies of a signal, two calls below main. */
#include <shmem.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char untouched[1 << 30];
static volatile int* volatile nowhere;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void own_handler(int signal) { _exit(signal == SIGSEGV ? 42 : 1); }

__attribute__((noinline)) static int recurse(int depth) {
  volatile char frame[1024];
  frame[0] = (char)depth;
  return nowhere != NULL ? 0 : recurse(depth + 1) + frame[0];
}

__attribute__((noinline)) static void inner_step(const char* how) {
  if (is(how, "abort")) abort();
  if (is(how, "overflow")) recurse(0);
  *nowhere = 1;
}

__attribute__((noinline)) static void outer_step(const char* how) {
  inner_step(how);
  untouched[1] = 1; /* so that the call is no jump */
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  if (is(argv[1], "handler_before")) signal(SIGSEGV, own_handler);
  shmem_init();
  if (is(argv[1], "handler_after")) signal(SIGSEGV, own_handler);
  char* heap = shmem_malloc(sizeof untouched);
  /* Spelled in two parts, so that only memory holds the whole. */
  stpcpy(stpcpy(untouched + sizeof untouched / 2, "touched global "), argv[1]);
  stpcpy(stpcpy(heap + sizeof untouched / 2, "touched heap "), argv[1]);
  shmem_barrier_all();
  if (shmem_my_pe() == shmem_n_pes() - 1) outer_step(argv[1]);
  shmem_barrier_all();
  return 0;
}
