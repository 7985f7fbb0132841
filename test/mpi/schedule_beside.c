/* A native schedule, an active one and the program's own messages are under way at once. */
#include <active-schedule.h>
#include <systole/schedule.h>

#include "../spmd/check.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  const int me = shmem_my_pe(), pes = shmem_n_pes();
  const int next = (me + 1) % pes, previous = (me + pes - 1) % pes;
  int out[3] = {me, me + 100, me + 200}, in[3] = {-1, -1, -1};

  const systole_layout_t word = systole_layout_contiguous(sizeof(int));
  systole_schedule_t native = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
  systole_schedule_append(native, SYSTOLE_SCHEDULE_SEND, next, &out[0], word, 0, 0, 0, 0);
  systole_schedule_append(native, SYSTOLE_SCHEDULE_RECV, previous, &in[0], word, 0, 0, 0, 0);
  systole_schedule_commit(native);
  active_schedule_t* active = NULL;
  active = active_schedule_append(active, MPI_COMM_WORLD, next, 1, &out[1], MPI_INT, 1, 0, 0, 0, 0);
  active =
      active_schedule_append(active, MPI_COMM_WORLD, previous, 2, &in[1], MPI_INT, 1, 0, 0, 0, 0);

  /* A native schedule does not mind even a wildcard. */
  MPI_Request wildcard;
  MPI_Irecv(&in[2], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
  systole_schedule_execute(native, 1);
  MPI_Send(&out[2], 1, MPI_INT, next, 0, MPI_COMM_WORLD);
  MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
  CHECK(in[0] == previous && in[2] == previous + 200);

  in[0] = -1;
  if (me % 2) systole_schedule_start(native);
  active_schedule_start(active);
  if (me % 2 == 0) systole_schedule_start(native);
  systole_schedule_wait(native);
  active_schedule_wait(active);
  CHECK(in[0] == previous && in[1] == previous + 100);

  /* Each outlives the other's library. */
  shmem_finalize();
  in[1] = -1;
  active_schedule_execute(active, 1);
  CHECK(in[1] == previous + 100);
  systole_schedule_free(&native);
  MPI_Finalize();
  active_schedule_free(active);
  return checks_done();
}
