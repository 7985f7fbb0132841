/* The last PE ends the job with status 7, while the others wait for something that never comes. */
#include <shmem.h>
#include <stdio.h>

int main(void) {
  static int never;
  shmem_init();
  if (shmem_my_pe() == shmem_n_pes() - 1) {
    printf("output that is still buffered\n");
    shmem_global_exit(7);
  }
  shmem_int_wait_until(&never, SHMEM_CMP_NE, 0);
  return 0;
}
