// Who starts the PEs: oshrun itself, or another launcher.
#pragma once

#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

struct Launcher {
  enum class Kind { mpirun, prterun, srun };
  Kind kind;
  std::string path;
};

// Nothing if it is oshrun. Throws if the launcher that the job needs is missing.
std::optional<Launcher> choose_launcher(const Options& options);

// PATH as the PEs have it.
std::string path_for_pes(const Options& options);

}  // namespace systole::oshrun
