/* orders FIRST_IN FIRST_OUT: MPI and OpenSHMEM in one program. Each argument is "mpi" or "shmem".
 * FIRST_OUT may also be "again", which restarts OpenSHMEM after both have ended, or "implicit",
 * which leaves out shmem_finalize. */
#include <mpi.h>
#include <string.h>

#include "../spmd/check.h"

static int rank = -1;

static int is(const char* a, const char* b) { return strcmp(a, b) == 0; }

static void check_mpi_state(int initialized, int finalized) {
  int flag = -1;
  CHECK(MPI_Initialized(&flag) == MPI_SUCCESS && flag == initialized);
  CHECK(MPI_Finalized(&flag) == MPI_SUCCESS && flag == finalized);
}

static void use_mpi(void) {
  int size = 0;
  int sum = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(sum == size * (size - 1) / 2);
}

static void use_shmem(void) {
  static int from_left, count, sum;
  const int me = shmem_my_pe();
  const int n = shmem_n_pes();
  count = 0;
  shmem_barrier_all();
  shmem_int_p(&from_left, me, (me + 1) % n);
  shmem_int_atomic_inc(&count, 0);
  shmem_barrier_all();
  CHECK(from_left == (me + n - 1) % n);
  CHECK(shmem_int_sum_reduce(SHMEM_TEAM_WORLD, &sum, &count, 1) == 0 && sum == n);
}

/* A receive that would take any message of Systole's on the program's communicator. */
static void use_both(void) {
  const int sent = 42;
  int received = 0;
  int done = 1;
  MPI_Request request = MPI_REQUEST_NULL;
  use_mpi();
  CHECK(rank == shmem_my_pe());
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
  use_shmem();
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  MPI_Send(&sent, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(received == sent);
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  check_mpi_state(0, 0);
  if (is(argv[1], "mpi")) {
    MPI_Init(&argc, &argv);
    use_mpi();
    shmem_init();
  } else {
    int provided = -1;
    shmem_init();
    use_shmem();
    check_mpi_state(0, 0);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    CHECK(provided >= MPI_THREAD_FUNNELED);
  }
  check_mpi_state(1, 0);
  use_both();

  if (is(argv[2], "shmem")) {
    shmem_finalize();
    check_mpi_state(1, 0);
    use_mpi();
    MPI_Finalize();
  } else {
    MPI_Finalize();
    check_mpi_state(1, 1);
    use_shmem();
    if (!is(argv[2], "implicit")) shmem_finalize();
  }
  if (is(argv[2], "again")) {
    shmem_init();
    use_shmem();
    shmem_finalize();
  }
  check_mpi_state(1, 1);
  return checks_done();
}
