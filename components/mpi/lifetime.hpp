// MPI starts and ends once in a process, however often Systole does.
#pragma once

namespace mpi::lifetime {

bool is_running();
bool was_started_by_systole();

// Why Systole cannot use MPI in this process, or null. Starts nothing.
const char* obstacle();

// Starts MPI if it is not running, and keeps it until release.
void acquire();
void release();

}  // namespace mpi::lifetime
