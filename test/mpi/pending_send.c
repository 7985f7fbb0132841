/* A send that needs its sender's help is under way across a barrier, and across shmem_finalize. */
#include <mpi.h>

#include "../spmd/check.h"

enum { kCount = 1 << 20 };
static int data[2 * kCount];

static void send_across(void (*wait_for_all)(void), int me, int value) {
  MPI_Datatype strided;
  MPI_Type_vector(kCount, 1, 2, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Request request = MPI_REQUEST_NULL;
  if (me == 0) {
    data[2 * kCount - 2] = value;
    MPI_Isend(data, 1, strided, 1, 0, MPI_COMM_WORLD, &request);
  } else {
    MPI_Recv(data, kCount, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(data[kCount - 1] == value);
  }
  wait_for_all();
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  const int me = shmem_my_pe();
  send_across(shmem_barrier_all, me, 1);
  send_across(shmem_finalize, me, 2);
  MPI_Finalize();
  return checks_done();
}
