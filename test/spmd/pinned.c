/* Pages that a network card has pinned stay right when the heap is freed and allocated again.
 *
 * A pipe stands in for the card: vmsplice gives it references to the pages themselves. The madvise
 * below stands in for the hook by which the registration caches of UCX, Open MPI and libfabric
 * learn that pages are gone. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

enum { kBytes = 40 << 20, kSample = 64 };

static struct Registration {
  char* address; /* NULL once the cache has dropped it */
  int card[2];
} cache[2];

int madvise(void* addr, size_t len, int advice) {
  for (int i = 0; i < 2 && (advice == MADV_DONTNEED || advice == MADV_REMOVE); i++) {
    if ((size_t)(cache[i].address - (char*)addr) < len) cache[i].address = NULL;
  }
  return (int)syscall(SYS_madvise, addr, len, advice);
}

static char read_by_card(struct Registration* entry, char* address) {
  if (entry->address != address) {
    const struct iovec sample = {address, kSample};
    CHECK(pipe(entry->card) == 0 && vmsplice(entry->card[1], &sample, 1, 0) == kSample);
    entry->address = address;
  }
  char byte = 0;
  CHECK(read(entry->card[0], &byte, 1) == 1);
  return byte;
}

int main(void) {
  shmem_init();
  const int next = (shmem_my_pe() + 1) % shmem_n_pes();
  for (char round = 1; round <= 6; round++) {
    char* block = round % 2 == 0 ? shmem_calloc(kBytes, 1) : shmem_malloc(kBytes);
    char* middle = block + kBytes / 2;
    memset(middle, round, kSample);
    shmem_barrier_all();
    CHECK_THAT(read_by_card(&cache[0], middle) == round, "round %d", round);
    /* A program may hand MPI a neighbour's memory too. */
    CHECK_THAT(read_by_card(&cache[1], shmem_ptr(middle, next)) == round, "round %d", round);
    if (round % 3 == 0) block = shmem_realloc(block, 8);
    shmem_free(block);
  }
  shmem_finalize();
  return checks_done();
}
