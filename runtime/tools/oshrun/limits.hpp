// The resource limits that oshrun, or the launcher that it hands over to, needs for a job.
#pragma once

#include <sys/resource.h>

#include <cstddef>

#include "runtime/tools/oshrun/layout.hpp"

namespace systole::oshrun {

// For a job that oshrun starts itself. Returns the limit on descriptors as it was.
rlimit make_room_for_pes(size_t n_pes);

// mpirun and prterun hang or crash when they run out, so this refuses limits that are too low.
void make_room_for_launcher(const Layout& layout);

}  // namespace systole::oshrun
