// Puts, gets and atomics on MPI's windows: one for each writable segment, in one passive epoch.
#pragma once

#include <systole/mca/support/engine.hpp>

#include "session.hpp"

namespace mpi {

namespace engine = systole::engine;

class Windows : engine::Pinned {
 public:
  // Collective, as are `open` and the destructor. It finds out what MPI's windows are good for, on
  // a small one, before the heap is put in one. The findings are the same on all PEs.
  explicit Windows(const Session& session);
  ~Windows();
  // False, with the obstacle set, if any PE cannot have them.
  bool open();
  bool is_open() const { return obstacle.empty() && !windows_.empty(); }

  // With `wait` the buffer is free on return, and else after flush. At most kPiece bytes.
  void put(systole_mca_remote_t dest, std::string_view data, bool wait);
  void get(std::span<char> dest, systole_mca_remote_t source, bool wait);
  // Only a fetch or a compare-and-swap, which is complete on return.
  void atomic(systole_mca_remote_t word, const engine::Amo& amo, void* result);
  void flush(systole_mca_remote_t place);

  std::string obstacle;                    // why windows will not do at all
  const char* atomics_obstacle = nullptr;  // why not for atomics
  bool are_unaided = false;  // puts complete while the target makes no call of MPI

 private:
  MPI_Win create(void* base, size_t bytes);
  MPI_Win of(systole_mca_remote_t place) const {
    return windows_[static_cast<size_t>(place.segment)];
  }

  const Session& session_;
  std::vector<MPI_Win> windows_;
};

}  // namespace mpi
