/* Memory that cannot be written works as a source, though a network card cannot register it. */
#include <string.h>
#include <sys/mman.h>
#include <systole/channel.h>
#include <systole/coll.h>

#include "check.h"

enum { kWords = 1 << 18, kPointers = 1 << 15 };

static const long table[kWords] = {5, [kWords - 1] = 7};
static const char letter = 'a';
/* The loader relocates these, so they differ between PEs. */
static const char* const pointers[kPointers] = {&letter, [kPointers - 1] = &letter + 1};
static const char* address_of_letter = &letter;

static int next, previous;

static void arrived(long* copy, const long* source, size_t bytes, const char* how) {
  shmem_barrier_all();
  CHECK_THAT(memcmp(copy, source, bytes) == 0, "%s of %zu bytes", how, bytes);
  memset(copy, 1, bytes);
  shmem_barrier_all();
}

static void check_source(long* copy, const long* source, size_t bytes) {
  static uint64_t signal;
  shmem_putmem(copy, source, bytes, next);
  arrived(copy, source, bytes, "a put");
  shmem_putmem_nbi(copy, source, bytes, next);
  arrived(copy, source, bytes, "a nonblocking put");
  shmem_putmem_signal(copy, source, bytes, &signal, 1, SHMEM_SIGNAL_ADD, next);
  arrived(copy, source, bytes, "a put with a signal");
  systole_request_t send = systole_isend(SHMEM_TEAM_WORLD, source, bytes, next, 0);
  systole_recv(SHMEM_TEAM_WORLD, copy, bytes, previous, 0);
  systole_wait(&send);
  arrived(copy, source, bytes, "a packet");
  systole_broadcast(SHMEM_TEAM_WORLD, copy, source, bytes, 0);
  arrived(copy, source, bytes, "a broadcast");
}

int main(void) {
  shmem_init();
  next = (shmem_my_pe() + 1) % shmem_n_pes();
  previous = (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes();
  long* copy = shmem_malloc(sizeof table);
  check_source(copy, table, 20000);
  check_source(copy, table, sizeof table);

  const size_t bytes = 200000;
  long* mapped = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mapped != MAP_FAILED);
  memset(mapped, 9, bytes);
  CHECK(mprotect(mapped, bytes, PROT_READ) == 0);
  check_source(copy, mapped, bytes);

  static const char* theirs[kPointers];
  const char* first = NULL;
  shmem_getmem((void*)&first, (const void*)&address_of_letter, sizeof first, next);
  shmem_getmem((void*)theirs, (const void*)pointers, sizeof pointers, next);
  CHECK(theirs[0] == first && theirs[kPointers - 1] == first + 1);
  shmem_finalize();
  return checks_done();
}
