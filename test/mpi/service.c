/* On two PEs: a PE serves its peer without calling OpenSHMEM, and holds little memory for it. */
#include <mpi.h>
#include <sys/resource.h>
#include <systole/channel.h>
#include <unistd.h>

#include "../spmd/check.h"

static long peak_mib(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

static void spin_until_set(const long* flag) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) usleep(100);
}

static void visit(long* word, long before) {
  CHECK(shmem_long_atomic_fetch_add(word, 1, 1) == before);
  shmem_long_p(word, shmem_long_g(word, 1) + 1, 1);
  shmem_quiet();
}

static void check_while_computing_and_in_mpi(int me) {
  static long word, released, answered;
  if (me == 0) {
    visit(&word, 0);
    /* The put has to go out although this PE makes no further call. */
    shmem_long_p(&released, 1, 1);
    spin_until_set(&answered);
    visit(&word, 2);
  } else {
    spin_until_set(&released);
    shmem_long_atomic_set(&answered, 1, 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(word == (me == 0 ? 0 : 4));
}

/* 400 MiB of small packets, all sent before the first is received. */
static void check_early_packets_are_bounded(int me) {
  enum { kPackets = 25600, kBytes = 16384 };
  static systole_request_t requests[kPackets];
  static char packet[kBytes];
  for (int i = 0; me == 0 && i < kPackets; i++) {
    requests[i] = systole_isend(SHMEM_TEAM_WORLD, packet, kBytes, 1, i);
  }
  shmem_barrier_all();
  for (int i = 0; i < kPackets; i++) {
    if (me == 0) systole_wait(&requests[i]);
    if (me == 1) CHECK(systole_recv(SHMEM_TEAM_WORLD, packet, kBytes, 0, i) == kBytes);
  }
}

int main(void) {
  MPI_Init(NULL, NULL);
  shmem_init();
  CHECK(shmem_n_pes() == 2);
  check_while_computing_and_in_mpi(shmem_my_pe());
  check_early_packets_are_bounded(shmem_my_pe());
  CHECK_THAT(peak_mib() < 200, "%ld MiB were resident", peak_mib());
  shmem_finalize();
  MPI_Finalize();
  return checks_done();
}
