/* Stands in for an MPI that pins a window's memory, as one does for InfiniBand. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int PMPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                    MPI_Win* window) {
  for (MPI_Aint at = 0; at < size; at += 4096) (void)((volatile char*)base)[at];
  __typeof__(&PMPI_Win_create) real = dlsym(RTLD_NEXT, "PMPI_Win_create");
  return real(base, size, unit, info, comm, window);
}
