// UCX's own remote memory operations, which RDMA hardware carries out without the target's CPU.
// The caller holds the port, which these may give up for a while.
#pragma once

#include "port.hpp"

namespace ucx::native {

// Without `wait`, the local buffer is in use until the next quiet.
void put(Port& port, systole_mca_remote_t dest, const void* source, size_t bytes, bool wait);
void get(Port& port, void* dest, systole_mca_remote_t source, size_t bytes, bool wait);

uint64_t atomic(Port& port, Amo amo, systole_mca_remote_t word, size_t size, uint64_t value,
                uint64_t expected, bool fetching);

}  // namespace ucx::native
