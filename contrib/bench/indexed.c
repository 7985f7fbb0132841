/* Times a halo exchange by index lists, as on an unstructured mesh, against MPI's persistent
 * requests with indexed datatypes. The two take turns in one job.
 *
 *   oshcc -O2 indexed.c -o indexed
 *   SYSTOLE_MPI_KEEP_THREAD_LEVEL=1 oshrun -n 2 ./indexed
 *
 * Each PE sends a random eighth of its doubles to the next. They land side by side in a ghost
 * region, or at random places too. A PE writes what it sends before each exchange, and checks what
 * it got after; that is not timed. Times are in microseconds: the median of nine batches. */
#include <mpi.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <systole/schedule.h>

enum { kBatches = 9, kSpread = 8 };
enum Way { kSymmetric, kPrivate, kMpi, kWays };

static int me, left, right;

static int rising(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void measure(int count, int scatters) {
  const size_t bytes = 2 * sizeof(double) * kSpread * count;
  int* from = malloc(count * sizeof(int));
  int* to = malloc(count * sizeof(int));
  for (int i = 0; i < count; ++i) {
    from[i] = i * kSpread + (int)(random() % kSpread);
    to[i] = count * kSpread + (scatters ? i * kSpread + (int)(random() % kSpread) : i);
  }
  double* data[kWays] = {shmem_malloc(bytes), malloc(bytes), malloc(bytes)};

  systole_schedule_t schedules[kMpi];
  for (int way = 0; way < kMpi; ++way) {
    schedules[way] = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
    systole_schedule_append(schedules[way], SYSTOLE_SCHEDULE_RECV, left, data[way],
                            systole_layout_indexed(count, to, sizeof *to, sizeof(double)), NULL,
                            NULL, NULL, NULL);
    systole_schedule_append(schedules[way], SYSTOLE_SCHEDULE_SEND, right, data[way],
                            systole_layout_indexed(count, from, sizeof *from, sizeof(double)), NULL,
                            NULL, NULL, NULL);
    systole_schedule_commit(schedules[way]);
  }
  MPI_Datatype types[2];
  MPI_Request requests[2];
  for (int sends = 0; sends < 2; ++sends) {
    MPI_Type_create_indexed_block(count, 1, sends ? from : to, MPI_DOUBLE, &types[sends]);
    MPI_Type_commit(&types[sends]);
  }
  MPI_Recv_init(data[kMpi], 1, types[0], left, 0, MPI_COMM_WORLD, &requests[0]);
  MPI_Send_init(data[kMpi], 1, types[1], right, 0, MPI_COMM_WORLD, &requests[1]);

  double times[kWays][kBatches] = {{0}};
  const int runs = 5 + 400000 / (count + 100);
  for (int batch = 0; batch < kBatches * kWays; ++batch) {
    const int way = batch % kWays;
    for (int run = 0; run < runs; ++run) {
      for (int i = 0; i < count; ++i) data[way][from[i]] = run + i + me;
      shmem_sync_all();
      const double start = MPI_Wtime();
      if (way == kMpi) {
        MPI_Startall(2, requests);
        /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): they are persistent */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      } else {
        systole_schedule_execute(schedules[way], 1);
      }
      times[way][batch / kWays] += (MPI_Wtime() - start) * 1e6 / runs;
      for (int i = 0; i < count; ++i) {
        if (data[way][to[i]] != run + i + left) shmem_global_exit(1);
      }
    }
  }
  for (int way = 0; way < kWays; ++way) qsort(times[way], kBatches, sizeof(double), rising);
  const double mpi = times[kMpi][kBatches / 2];
  if (me == 0) {
    printf("%8d %9s %10.2f", count, scatters ? "scattered" : "in a row", mpi);
    for (int way = 0; way < kMpi; ++way)
      printf(" %10.2f %5.2f", times[way][kBatches / 2], mpi / times[way][kBatches / 2]);
    printf("\n");
  }

  for (int i = 0; i < 2; ++i) {
    systole_schedule_free(&schedules[i]);
    MPI_Request_free(&requests[i]);
    MPI_Type_free(&types[i]);
  }
  shmem_free(data[kSymmetric]);
  free(data[kPrivate]);
  free(data[kMpi]);
  free(to);
  free(from);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  me = shmem_my_pe();
  left = (me + shmem_n_pes() - 1) % shmem_n_pes();
  right = (me + 1) % shmem_n_pes();
  if (me == 0) printf(" doubles    ghosts        MPI  symmetric ratio    private ratio\n");
  for (int scatters = 0; scatters < 2; ++scatters) {
    for (int count = 100; count <= 1000000; count *= 10) measure(count, scatters);
  }
  shmem_finalize();
  MPI_Finalize();
  return 0;
}
