// Finds out what MPI's windows are good for, on a small one, before the heap is put in one.
#pragma once

#include "engine.hpp"

namespace mpi {

// The same on all PEs.
struct Trial {
  // Collective.
  static Trial run(Engine& engine);

  std::string obstacle;          // why windows will not do at all
  const char* atomics_obstacle;  // why not for atomics; may be null
  // Whether they complete while the target makes no call of MPI.
  bool puts_are_unaided;
  bool atomics_are_unaided;
};

// Collective. The window, or MPI_WIN_NULL on all PEs with the reason.
MPI_Win create_window(MPI_Comm comm, void* base, size_t bytes, std::string& reason);

}  // namespace mpi
