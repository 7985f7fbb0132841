/* Makes any program one that runs MPI at MPI_THREAD_SINGLE, where Systole can have no thread. */
#include <mpi.h>

__attribute__((constructor)) static void start(void) { PMPI_Init(0, 0); }

__attribute__((destructor)) static void stop(void) { PMPI_Finalize(); }
