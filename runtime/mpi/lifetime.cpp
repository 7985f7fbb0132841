// libsystole-mpi: lets the program and Systole each start and finish with MPI in their own time.
#include <dlfcn.h>
#include <mpi.h>
#include <systole/private/ledger.h>
#include <systole/types.h>

#include <cstdlib>
#include <cstring>
#include <systole/mca/support/thread.hpp>

extern "C" {
SYSTOLE_EXPORT systole_mpi_ledger_t systole_mpi_ledger_1;
}

namespace {

systole_mpi_ledger_t& ledger = systole_mpi_ledger_1;

// Any thread may ask MPI_Initialized and MPI_Finalized. Acquire and release: one that sees a flag
// sees what was done before it was raised.
bool is_set(const int& flag) { return __atomic_load_n(&flag, __ATOMIC_ACQUIRE) != 0; }
void set(int& flag) { __atomic_store_n(&flag, 1, __ATOMIC_RELEASE); }

// A PE that computes, or waits in an MPI call, serves its peers only through a thread of Systole's.
// A program that has not loaded libsystole is spared MPI's locks.
int level_for(int required) {
  const char* keep = std::getenv("SYSTOLE_MPI_KEEP_THREAD_LEVEL");
  const bool keeps = keep != nullptr && *keep != '\0' && std::strcmp(keep, "0") != 0;
  return keeps || dlsym(RTLD_DEFAULT, "systole_progress") == nullptr ? required
                                                                     : MPI_THREAD_MULTIPLE;
}

int initialize(int* argc, char*** argv, int required, int* provided) {
  const systole::support::HelperMask mask(systole::support::HelperMask::kKeep);
  // MPI itself reports a program's second call.
  const bool joins = is_set(ledger.systole_started) && !is_set(ledger.program_initialized);
  const int result = joins ? PMPI_Query_thread(provided)
                           : PMPI_Init_thread(argc, argv, level_for(required), provided);
  if (result == MPI_SUCCESS) set(ledger.program_initialized);
  return result;
}

}  // namespace

extern "C" {

SYSTOLE_EXPORT int MPI_Init(int* argc, char*** argv) {
  int provided = 0;
  return initialize(argc, argv, MPI_THREAD_SINGLE, &provided);
}

SYSTOLE_EXPORT int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  return initialize(argc, argv, required, provided);
}

SYSTOLE_EXPORT int MPI_Finalize() {
  // The component then finalizes MPI at exit, so that shmem_init can be called again.
  const bool deferred =
      is_set(ledger.systole_uses) || (is_set(ledger.systole_started) && !is_set(ledger.exiting));
  const int result = deferred ? MPI_SUCCESS : PMPI_Finalize();
  set(ledger.program_finalized);
  return result;
}

// Without Systole's start, MPI's own answer also covers a start that did not come through here.
SYSTOLE_EXPORT int MPI_Initialized(int* flag) {
  const int result = PMPI_Initialized(flag);
  if (result == MPI_SUCCESS && is_set(ledger.systole_started)) {
    *flag = is_set(ledger.program_initialized) ? 1 : 0;
  }
  return result;
}

SYSTOLE_EXPORT int MPI_Finalized(int* flag) {
  const int result = PMPI_Finalized(flag);
  if (result == MPI_SUCCESS && is_set(ledger.program_finalized)) *flag = 1;
  return result;
}
}
