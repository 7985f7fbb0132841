/* A program as they were written before OpenSHMEM 1.2: old headers, old names, and no finalize. */
#include <mpp/shmem.h>
#ifndef SHMEM_MAJOR_VERSION
#error "mpp/shmem.h does not include shmem.h"
#endif
#include <mpp/pshmem.h>
#include <mpp/shmemx.h>

#include "check.h"

int main(void) {
  static long flag;
  start_pes(0);
  start_pes(7); /* ignored */
  const int me = _my_pe();
  const int n = _num_pes();
  const int right = (me + 1) % n;
  const int left = (me + n - 1) % n;
  CHECK(me == shmem_my_pe() && n == pshmem_n_pes());

  int* block = shmalloc(sizeof(int));
  int* on_page = shmemalign(4096, sizeof(int));
  CHECK(block != NULL && on_page != NULL && (uintptr_t)on_page % 4096 == 0);
  shmem_int_p(block, 10 + me, right);
  shmem_int_p(on_page, 20 + me, right);
  shmem_fence();
  shmem_long_set(&flag, 1, right);
  shmem_wait_until(&flag, _SHMEM_CMP_EQ, 1);
  CHECK(*block == 10 + left && *on_page == 20 + left);

  block = shrealloc(block, 5000 * sizeof(int));
  shmem_int_p(&block[4999], 30 + me, right);
  shmem_barrier_all();
  CHECK(block[0] == 10 + left && block[4999] == 30 + left && *on_page == 20 + left);
  shfree(block);
  shfree(on_page);

  /* The test sets the heap to 32 MiB, so these only fit if shfree frees. */
  for (int round = 0; round < 4; round++) {
    void* large = shmalloc(20 << 20);
    CHECK(large != NULL);
    shfree(large);
  }
  return checks_done();
}
