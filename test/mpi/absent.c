/* absent SECONDS: the PEs of the job's second half make no call for that long, and the others wait.
 */
#include <unistd.h>

#include "../spmd/check.h"

int main(int argc, char** argv) {
  shmem_init();
  CHECK(argc == 2);
  shmem_barrier_all();
  puts("started");
  if (shmem_my_pe() >= shmem_n_pes() / 2) sleep(atoi(argv[1]));
  shmem_barrier_all();
  shmem_finalize();
  return checks_done();
}
