// The hosts that a batch system has given to the job that oshrun runs in.
#pragma once

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

// Of Slurm, PBS, LSF or Grid Engine.
bool is_batch_job();

// None outside a batch job. Throws if they cannot be read, because the PEs would otherwise all land
// on this host.
Hosts allocated_hosts();

}  // namespace systole::oshrun
