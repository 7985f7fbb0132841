/* fill_heap BYTES...: prints whether each allocation, freed at once, succeeds. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  shmem_init();
  for (int i = 1; i < argc; ++i) {
    const size_t bytes = strtoull(argv[i], NULL, 10);
    char* block = shmem_malloc(bytes);
    if (block != NULL) shmem_p(block + bytes - 1, 1, (shmem_my_pe() + 1) % shmem_n_pes());
    printf("%zu %s\n", bytes, block != NULL ? "fits" : "NULL");
    shmem_free(block);
  }
  shmem_finalize();
  return 0;
}
