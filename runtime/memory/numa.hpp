// Where symmetric memory lies on a machine with several NUMA nodes.
#pragma once

#include <systole/mca/mca.h>

#include <span>

namespace systole {

// Has the segments' pages come from this PE's node, whichever PE touches them first. It does
// nothing if the PE may run on several nodes, or the user has set a policy, as with numactl.
void keep_on_own_node(std::span<const systole_mca_segment_t> segments);

}  // namespace systole
