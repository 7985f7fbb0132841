// What oshrun needs to know of the parameters, as the PEs will see them. It leaves it to the PEs to
// report a bad value.
#pragma once

#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

// A component that the parameters ask for and that works only under mpirun, such as "rma/mpi".
std::optional<std::string> component_needing_mpirun(const Options& options);

// Whether the PEs can start through PMIx: the component is installed, and the parameters do not
// leave it out in favour of PMI.
bool speaks_pmix(const Options& options);

// Zero for none.
std::chrono::seconds peer_timeout(const Options& options);

}  // namespace systole::oshrun
