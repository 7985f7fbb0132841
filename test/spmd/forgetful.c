/* forgetful WHAT [cured]: a program for two PEs that lacks a fence or a quiet, unless it is cured.
 * It ends with status 9 when it sees stale data. */
#include <shmem.h>
#include <string.h>

enum { kRounds = 20, kWords = 64 };

static const char* what;
static int cured;
static long data[kWords], flag, source[kWords];

static int is(const char* name) { return strcmp(what, name) == 0; }

static void need(int condition) {
  if (!condition) shmem_global_exit(9);
}

static void act(long round) {
  long got = -1;
  for (int i = 0; i < kWords; i++) source[i] = round;
  if (is("get")) shmem_long_get_nbi(&got, &data[1], 1, 1);
  if (is("fetch")) shmem_long_atomic_fetch_nbi(&got, &data[1], 1);
  if (is("get") || is("fetch")) {
    if (cured) shmem_quiet();
    need(got == 0);
    shmem_quiet();
  }
  if (is("put_then_flag") || is("put_then_sync")) shmem_long_put(data, source, kWords, 1);
  if (is("atomic_then_flag")) shmem_long_atomic_set(&data[0], round, 1);
  if (is("source_reused")) {
    shmem_long_put_nbi(data, source, kWords, 1);
    if (cured) shmem_quiet();
    source[0] = -1;
    shmem_quiet();
  }
  if (cured) is("put_then_sync") ? shmem_quiet() : shmem_fence();
  if (!is("put_then_sync")) shmem_long_atomic_set(&flag, round, 1);
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  what = argv[1];
  cured = argc > 2;
  shmem_init();
  for (long round = 1; round <= kRounds; round++) {
    if (shmem_my_pe() == 0) act(round);
    if (is("put_then_sync")) shmem_sync_all();
    if (shmem_my_pe() == 1 && !is("get") && !is("fetch")) {
      if (!is("put_then_sync")) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, round);
      need(data[0] == round);
    }
    shmem_barrier_all();
  }
  shmem_finalize();
  return 0;
}
