/* A program for Open MPI, whose shmem_init starts MPI and whose shmem_finalize ends it. */
#include <mpi.h>

#include "../spmd/check.h"

int main(void) {
  shmem_init();
  int rank = -1;
  int sum = 0;
  CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank) == MPI_SUCCESS && rank == shmem_my_pe());
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(sum == shmem_n_pes() * (shmem_n_pes() - 1) / 2);
  shmem_finalize();
  return checks_done();
}
