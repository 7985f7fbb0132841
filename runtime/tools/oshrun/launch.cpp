#include "runtime/tools/oshrun/launch.hpp"

#include <sys/mman.h>

#include <set>

namespace systole::oshrun {

std::string Launch::add_hostfile(std::string_view text) {
  hostfile = Fd(checked(memfd_create("systole-hosts", MFD_CLOEXEC), "make a hostfile"));
  while (!text.empty()) {
    text.remove_prefix(static_cast<size_t>(
        checked(write(hostfile.get(), text.data(), text.size()), "write a hostfile")));
  }
  return cat("/proc/", getpid(), "/fd/", hostfile.get());
}

Words variables_to_forward(const Options& options) {
  std::set<std::string> names(options.exported.begin(), options.exported.end());
  for (const char* prefix : {"SYSTOLE_", "SHMEM_", "SMA_", "UCX_", "FI_", "LD_LIBRARY_PATH="}) {
    for (const std::string& name : variables_from(prefix)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

Launch launch_for(const Launcher& launcher, const Options& options, const Layout& layout) {
  for (const auto& [name, value] : options.variables) {
    for (const char* prefix :
         {"OMPI_", "PRTE_", "PMIX_MCA_", "SLURM_", "SRUN_", "HYDRA_", "MPIEXEC_", "I_MPI_"}) {
      if (name.starts_with(prefix)) set_variable(name, value);
    }
  }
  Launch launch{.kind = launcher.kind, .command = {launcher.path}};
  using enum Launcher::Kind;
  const auto tell =
      launch.kind == srun ? tell_srun : (launch.kind == hydra ? tell_hydra : tell_open_mpi);
  tell(launch, options, layout);
  return launch;
}

}  // namespace systole::oshrun
