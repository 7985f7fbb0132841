// What mca_mpi.so, which links no MPI, and impl_mpi.so share.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <systole/private/launch.h>

#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include <systole/mca/support/launcher.hpp>

namespace mpi {

using namespace systole::support;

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

// The names of the symbols and libraries that a loaded file uses or defines, each after a NUL.
inline std::string_view dynamic_names(const link_map& file) {
  uintptr_t start = 0;
  size_t size = 0;
  for (const ElfW(Dyn)* tag = file.l_ld; tag != nullptr && tag->d_tag != DT_NULL; ++tag) {
    if (tag->d_tag == DT_STRTAB) start = tag->d_un.d_ptr;
    if (tag->d_tag == DT_STRSZ) size = tag->d_un.d_val;
  }
  // The loader makes the address absolute only where it can write to the tags.
  return {reinterpret_cast<const char*>(start < file.l_addr ? start + file.l_addr : start), size};
}

// Whether the executable calls MPI, and nothing in the process could call MPI_Init. Such a program
// was written for Open MPI, whose shmem_init starts MPI.
inline bool program_leaves_start_to_us() {
  if (program_symbol("PMPI_Init") == nullptr) return false;
  for (const link_map* file = _r_debug.r_map; file != nullptr; file = file->l_next) {
    const std::string_view path = file->l_name;
    const std::string_view name = path.substr(path.rfind('/') + 1);
    const bool is_mpis_or_ours = name.starts_with("libmpi") || name.starts_with("libsystole") ||
                                 name.starts_with("mca_") || name.starts_with("impl_");
    const std::string_view names = dynamic_names(*file);
    const auto has = [&](std::string_view part) { return names.find(part) != names.npos; };
    using namespace std::string_view_literals;
    if (file == _r_debug.r_map && !has("\0MPI_"sv)) return false;
    if (!is_mpis_or_ours && (has("MPI_Init\0"sv) || has("MPI_Init_thread") || has("mpi_init")))
      return false;
  }
  return true;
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
