// How many PEs a job has, and on which host each runs.
#pragma once

#include "runtime/host/machine.hpp"
#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

struct Layout {
  std::optional<int> n_pes;     // nothing leaves it to Slurm
  int pes_per_host = 0;         // zero if it is not fixed
  Hosts hosts;                  // none leaves them to the launcher
  std::vector<int> host_of_pe;  // indices into `hosts`; empty if either of those is left open
};

// Throws if the job does not fit with `pes` on each host.
void check_pes_per_host(int pes, int64_t hosts, int n_pes);

// srun knows its allocation, so for srun only the hosts on the command line count.
Layout lay_out(const Options& options, Machine& machine, bool for_srun);

}  // namespace systole::oshrun
