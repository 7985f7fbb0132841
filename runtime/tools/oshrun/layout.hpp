// How many PEs a job has, and on which host each runs.
#pragma once

#include "runtime/host/machine.hpp"
#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

struct Layout {
  std::optional<int> n_pes;      // nothing leaves it to Slurm
  int pes_per_host = 0;          // zero if it is not fixed
  Hosts hosts;                   // none leaves them to the launcher
  bool has_named_hosts = false;  // rather than a batch job's
  std::vector<int> host_of_pe;   // indices into `hosts`; empty if either of those is left open
};

// srun finds the size and the hosts in its allocation, so for it they may be left open.
Layout lay_out(const Options& options, Machine& machine, bool for_srun);

}  // namespace systole::oshrun
