// Who starts the PEs: oshrun itself, or another launcher.
#pragma once

#include "runtime/tools/oshrun/layout.hpp"

namespace systole::oshrun {

struct Launcher {
  enum class Kind { mpirun, prterun, srun, hydra };  // `mpirun` is Open MPI's
  Kind kind;
  std::string path;
};

// Both throw if the launcher is missing. First, the one that --launcher or Slurm prescribes.
std::optional<Launcher> given_launcher(const Options& options);
// Failing that, mpirun if oshrun cannot run the job itself.
std::optional<Launcher> needed_launcher(const Options& options, const Layout& layout);

// What a launcher prints when it is given just this option.
std::string ask_launcher(const std::string& path, const char* option);

}  // namespace systole::oshrun
