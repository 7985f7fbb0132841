/* Times collectives and a packet ping-pong from 8 B to 16 MiB, and checks their results.
 * Built with oshcc it measures Systole; with mpicc -DUSE_MPI, MPI.
 *
 * sweep private|symmetric [LARGEST [OPERATION]...] prints "operation bytes nanoseconds": the median
 * of seven batches. `bytes` is one PE's block. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef USE_MPI
#include <mpi.h>
#define ON(systole, mpi) mpi
#define WORLD MPI_COMM_WORLD
#else
#include <shmem.h>
#include <systole/channel.h>
#include <systole/coll.h>
#define ON(systole, mpi) systole
#define WORLD SHMEM_TEAM_WORLD
#endif

enum { kBatches = 7 };
enum Operation {
  kPingPong,
  kBroadcast,
  kScatter,
  kGather,
  kAllgather,
  kAlltoall,
  kReduce,
  kAllreduce,
  kScan,
  kOperations
};
static const char* const kNames[kOperations] = {"pingpong", "broadcast", "scatter",
                                                "gather",   "allgather", "alltoall",
                                                "reduce",   "allreduce", "inscan"};

static int me, pes;
static double *source, *dest;

static void ping_pong(int count) {
  for (int turn = 0; turn < 2 && me < 2; ++turn) {
    if (turn == me) {
      ON(systole_send(WORLD, source, count * sizeof *source, !me, 0),
         MPI_Send(source, count, MPI_DOUBLE, !me, 0, WORLD));
    } else {
      ON(systole_recv(WORLD, dest, count * sizeof *dest, !me, 0),
         MPI_Recv(dest, count, MPI_DOUBLE, !me, 0, WORLD, MPI_STATUS_IGNORE));
    }
  }
}

#define BYTES (count * sizeof(double))
#define MPI_BOTH source, count, MPI_DOUBLE, dest, count, MPI_DOUBLE
#define SUM WORLD, dest, source, count, SYSTOLE_DOUBLE, SYSTOLE_SUM
#define MPI_SUMMED source, dest, count, MPI_DOUBLE, MPI_SUM

static void run(enum Operation operation, int count, int root) {
  double* both = me == root ? source : dest;
  switch (operation) {
    case kPingPong: ping_pong(count); break;
    case kBroadcast:
      ON(systole_broadcast(WORLD, both, both, BYTES, root),
         MPI_Bcast(both, count, MPI_DOUBLE, root, WORLD));
      break;
    case kScatter:
      ON(systole_scatter(WORLD, dest, source, BYTES, root), MPI_Scatter(MPI_BOTH, root, WORLD));
      break;
    case kGather:
      ON(systole_gather(WORLD, dest, source, BYTES, root), MPI_Gather(MPI_BOTH, root, WORLD));
      break;
    case kAllgather:
      ON(systole_allgather(WORLD, dest, source, BYTES), MPI_Allgather(MPI_BOTH, WORLD));
      break;
    case kAlltoall:
      ON(systole_alltoall(WORLD, dest, source, BYTES), MPI_Alltoall(MPI_BOTH, WORLD));
      break;
    case kReduce: ON(systole_reduce(SUM, root), MPI_Reduce(MPI_SUMMED, root, WORLD)); break;
    case kAllreduce: ON(systole_allreduce(SUM), MPI_Allreduce(MPI_SUMMED, WORLD)); break;
    default: ON(systole_inscan(SUM), MPI_Scan(MPI_SUMMED, WORLD));
  }
}

/* Every element of PE i's source is i + 1. This looks at the last element that PE 1 gets. */
static int is_correct(enum Operation operation, int count) {
  const int gathers = operation >= kGather && operation <= kAlltoall;
  const size_t last = (size_t)count * (gathers ? pes : 1) - 1;
  dest[last] = 0;
  ON(systole_barrier(WORLD), MPI_Barrier(WORLD));
  run(operation, count, operation == kGather || operation == kReduce);
  const int expected = gathers                ? pes
                       : operation == kScan   ? 3
                       : operation >= kReduce ? pes * (pes + 1) / 2
                                              : 1;
  return me != 1 || dest[last] == expected;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int by_value(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/* The root goes round, so that no PE can run ahead and hide the latency. */
static double measure(enum Operation operation, int count) {
  const int rounds = pes * (1 + (1 << 21) / (pes * pes * (count + 512)));
  double times[kBatches];
  for (int batch = 0; batch < kBatches; ++batch) {
    ON(systole_barrier(WORLD), MPI_Barrier(WORLD));
    const double start = now();
    for (int i = 0; i < rounds; ++i) run(operation, count, i % pes);
    ON(systole_barrier(WORLD), MPI_Barrier(WORLD));
    times[batch] = (now() - start) / rounds;
  }
  qsort(times, kBatches, sizeof *times, by_value);
  return times[kBatches / 2];
}

static int is_wanted(const char* name, int argc, char** argv) {
  for (int i = 3; i < argc; ++i) {
    if (strcmp(argv[i], name) == 0) return 1;
  }
  return argc <= 3;
}

int main(int argc, char** argv) {
  ON(shmem_init(), MPI_Init(&argc, &argv));
  ON(me = shmem_my_pe(), MPI_Comm_rank(WORLD, &me));
  ON(pes = shmem_n_pes(), MPI_Comm_size(WORLD, &pes));
  const long largest = argc > 2 ? strtol(argv[2], NULL, 10) : 16L << 20;
  if (argc < 2 || pes < 2 || largest < 8 || largest > 1L << 30) {
    fputs("usage: sweep private|symmetric [LARGEST [OPERATION]...], on two or more PEs\n", stderr);
    return 2;
  }
  const size_t bytes = (size_t)largest * pes;
  void* (*allocate)(size_t) = strcmp(argv[1], "symmetric") == 0 ? ON(shmem_malloc, malloc) : malloc;
  source = allocate(bytes);
  dest = allocate(bytes);
  if (source == NULL || dest == NULL) return 1;
  for (size_t i = 0; i < bytes / sizeof *source; ++i) source[i] = dest[i] = me + 1;

  for (enum Operation operation = 0; operation < kOperations; ++operation) {
    for (int count = 1; count <= largest / 8 && is_wanted(kNames[operation], argc, argv);
         count *= 2) {
      if (!is_correct(operation, count)) {
        fprintf(stderr, "%s of %zu bytes is wrong\n", kNames[operation], BYTES);
        return 1;
      }
      const double time = measure(operation, count);
      if (me == 0) printf("%s %zu %.1f\n", kNames[operation], BYTES, time);
    }
  }
  ON(shmem_finalize(), MPI_Finalize());
  return 0;
}
