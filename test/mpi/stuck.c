/* A deadlock in a program whose MPI has threads. */
#include <mpi.h>
#include <shmem.h>

int main(int argc, char** argv) {
  static long never;
  MPI_Init(&argc, &argv);
  shmem_init();
  shmem_long_wait_until(&never, SHMEM_CMP_NE, 0);
}
