/* lives WHAT [COMMAND]: things that a PE does around its time in the job. */
#include <string.h>

#include "check.h"

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

int main(int argc, char** argv) {
  static long never;
  if (argc < 2) return 2;
  shmem_init();
  const int me = shmem_my_pe();
  const int last = shmem_n_pes() - 1;
  printf("PE %d of %d\n", me, last + 1);
  shmem_barrier_all();

  /* The last PE runs the command, and then all go on. */
  if (argc > 2 && me == last) CHECK(system(argv[2]) == 0);
  while (is(argv[1], "barriers")) shmem_barrier_all();
  if (is(argv[1], "wait")) shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
  shmem_finalize();
  if (is(argv[1], "again") && me != last) shmem_init();
  return 0;
}
