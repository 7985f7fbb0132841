/* Each PE writes its number into its neighbour's memory. */
#include <shmem.h>
#include <stdio.h>

int main(void) {
  static int heard = -1;
  shmem_init();
  const int me = shmem_my_pe();
  shmem_atomic_set(&heard, me, (me + 1) % shmem_n_pes());
  shmem_wait_until(&heard, SHMEM_CMP_NE, -1);
  printf("PE %d heard from PE %d\n", me, heard);
  shmem_finalize();
  return 0;
}
