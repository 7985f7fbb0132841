/* Threads that write to globals while they are being shared lose nothing. The fork comes first so
 * that the sharing happens in shmem_init, as it does when the library is loaded late. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { kThreads = 2, kSlots = 1 << 12, kApart = 512 };

static volatile long counters[kThreads][kSlots][kApart];
static int started, stop;

static void* count(void* row) {
  long total = 0;
  for (; !__atomic_load_n(&stop, __ATOMIC_RELAXED); ++total) {
    ++counters[(size_t)row][total % kSlots][0];
    if (total == kSlots) __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
  }
  return (void*)total;
}

int main(void) {
  if (fork() != 0) {
    int status = 0;
    return wait(&status) > 0 && status == 0 ? 0 : 1;
  }
  pthread_t threads[kThreads];
  for (size_t i = 0; i < kThreads; ++i)
    CHECK(pthread_create(&threads[i], NULL, count, (void*)i) == 0);
  while (__atomic_load_n(&started, __ATOMIC_RELAXED) < kThreads) usleep(100);
  shmem_init();
  __atomic_store_n(&stop, 1, __ATOMIC_RELAXED);

  for (size_t i = 0; i < kThreads; ++i) {
    void* total = NULL;
    pthread_join(threads[i], &total);
    long sum = 0;
    for (size_t slot = 0; slot < kSlots; ++slot) sum += counters[i][slot][0];
    CHECK_THAT(sum == (long)total, "%ld of %ld writes are left", sum, (long)total);
  }
  shmem_barrier_all();
  CHECK(shmem_g(&started, (shmem_my_pe() + 1) % shmem_n_pes()) == kThreads);
  shmem_finalize();
  return checks_done();
}
