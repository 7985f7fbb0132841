// What mca_mpi.so, which links no MPI, and impl_mpi.so share.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>

#include "../launcher.hpp"

namespace mpi {

// In the order of the parameters' choices.
enum Method : int64_t { kAuto, kWindows, kMessages };

struct Settings {
  int64_t rma_method;
  int64_t atomic_method;
  int64_t progress_interval;  // microseconds
  int64_t eager_limit;
  int64_t window;
  int64_t sched_tag;
};

// Two more copies of this much still cost less than a message over TCP.
constexpr int64_t kLargestInline = 56 << 10;
constexpr int64_t kSmallestWindow = 128 << 10;
// boot/mpi has this priority where the program does not run MPI: it is the last resort.
constexpr int kFallbackPriority = 10;

// A symbol of the program or of the libraries that it links. RTLD_DEFAULT would also search ours.
inline void* program_symbol(const char* name) {
  static void* const program = dlopen(nullptr, RTLD_LAZY);
  return dlsym(program, name);
}

// "NAME=VALUE" if some launcher says that the job has several PEs; else empty.
inline std::string sign_of_several_pes() {
  const std::string n_pes = launcher::variable(SYSTOLE_LAUNCH_ENV_N_PES);
  if (std::strtol(n_pes.c_str(), nullptr, 10) > 1) return SYSTOLE_LAUNCH_ENV_N_PES "=" + n_pes;
  return launcher::sign_of_other_launcher();
}

// Without one, MPI_Init would make each process a world of its own.
inline bool has_mpi_launcher() {
  for (const char* name : {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK"}) {
    if (std::getenv(name) != nullptr) return !launcher::is_child_of_pe();
  }
  return false;
}

constexpr const char* kNoLauncher =
    "MPI's launcher did not start this job, so each PE would be an MPI_COMM_WORLD of its own";

}  // namespace mpi
