/* inlined CALLS: a profiler has seen so many calls, and without one the program itself does the
 * work. It is also compiled as C++, and with PROFILER naming a function that counts. */
#include <shmem.h>

#include <pshmem.h>
#include <systole/shmem/direct.h>

#include "check.h"

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak)) int seen;

#ifdef PROFILER
void PROFILER(long* dest, long value, int pe) {
  seen++;
  pshmem_long_p(dest, value, pe);
}
#endif
#ifdef __cplusplus
}
#endif

#ifndef ALONE
enum { kWords = 100 };

static long elsewhere[kWords];

/* Only inlined code reads this table, so what lands elsewhere has not passed the library. */
static void divert(systole_direct_t* direct, const long* block) {
  direct->views[0].heap = (char*)elsewhere - ((uintptr_t)block - direct->heap.base);
}

__attribute__((noinline)) static long work(long* block, shmem_ctx_t ctx) {
  long sum = 0;
  for (int i = 0; i < kWords; i++) {
    shmem_long_p(&block[i], 1, 0);
    shmem_ctx_long_atomic_add(ctx, &block[i], 2, 0);
    sum += shmem_long_g(&block[i], 0);
  }
  return sum;
}

int main(int argc, char** argv) {
  shmem_init();
  const int calls = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(0, &ctx) == 0);
  long* block = (long*)shmem_calloc(kWords, sizeof(long));
  CHECK(work(block, ctx) == 3L * kWords && block[kWords - 1] == 3);
  CHECK_THAT(seen == calls, "%d calls", seen);
  /* The name is still that of one function. */
  __typeof__(shmem_long_g)* get = argc > 0 ? shmem_long_g : shmem_long_atomic_fetch;
  CHECK(get(block, 0) == 3);
  if (calls == 0) {
    divert(systole_direct_rma, block);
    divert(systole_direct_atomic, block);
    block[kWords - 1] = 0;
    CHECK(work(block, ctx) == 3L * kWords && block[kWords - 1] == 0 && elsewhere[kWords - 1] == 3);
  }
  shmem_finalize();
  return checks_done();
}
#endif
