/* On two PEs: operations advance while their PE waits in MPI for a peer that needs them. */
#include <mpi.h>
#include <systole/channel.h>
#include <systole/coll.h>

#include "../spmd/check.h"

enum { kCount = 200000 };

static long source[kCount];

static void check_ramp(long* values, long slope) {
  long i = 0;
  while (i < kCount && values[i] == slope * i) values[i++] = 0;
  CHECK_THAT(i == kCount, "element %ld is %ld", i, values[i]);
}

/* PE 0 starts its half first, and completes it only after PE 1 is done with the other. */
static void wait_in_mpi(systole_request_t request) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  systole_wait(&request);
}

int main(void) {
  MPI_Init(NULL, NULL);
  shmem_init();
  CHECK(shmem_n_pes() == 2);
  for (long i = 0; i < kCount; i++) source[i] = i;
  /* Not symmetric, or PE 1 could do all the copying. */
  long* dest = calloc(kCount, sizeof *dest);
  shmem_team_t world = SHMEM_TEAM_WORLD;

  if (shmem_my_pe() == 0) {
    wait_in_mpi(systole_irecv(world, dest, sizeof source, 1, 0, NULL));
    check_ramp(dest, 1);
    wait_in_mpi(systole_iallreduce(world, dest, source, kCount, SYSTOLE_INT64, SYSTOLE_SUM));
  } else {
    MPI_Barrier(MPI_COMM_WORLD);
    systole_send(world, source, sizeof source, 0, 0);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Barrier(MPI_COMM_WORLD);
    systole_request_t sum =
        systole_iallreduce(world, dest, source, kCount, SYSTOLE_INT64, SYSTOLE_SUM);
    systole_wait(&sum);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  check_ramp(dest, 2);

  free(dest);
  shmem_finalize();
  MPI_Finalize();
  return checks_done();
}
