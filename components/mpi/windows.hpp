// Puts, gets and atomics on MPI's windows: one for each writable segment, in one passive epoch.
// They need no lock of ours: with several threads, MPI runs at MPI_THREAD_MULTIPLE.
#pragma once

#include <systole/mca/mca.h>

#include <memory>

#include "amo.hpp"
#include "session.hpp"

namespace mpi {

class Windows {
 public:
  // Collective, as is the destructor. Null on all PEs, with the reason, if any cannot have them.
  static std::unique_ptr<Windows> open(const Session& session, std::string& reason);
  ~Windows();
  Windows(const Windows&) = delete;
  Windows& operator=(const Windows&) = delete;

  bool covers(systole_mca_remote_t place) const { return window(place).handle != MPI_WIN_NULL; }

  // Unless `blocking`, these are complete only after quiet.
  void put(systole_mca_remote_t dest, const void* source, size_t bytes, bool blocking);
  void get(void* dest, systole_mca_remote_t source, size_t bytes, bool blocking);
  void update(systole_mca_remote_t word, const Amo& amo);
  uint64_t fetch(systole_mca_remote_t word, const Amo& amo);

  // To one PE, or to all if it is -1.
  void quiet(int pe);

 private:
  struct Window {
    MPI_Win handle = MPI_WIN_NULL;
    // Counts of operations, so that quiet passes over a window that has none under way.
    std::atomic<uint64_t> issued = 0;
    std::atomic<uint64_t> completed = 0;
  };

  explicit Windows(size_t segments) : windows_(segments) {}
  Window& window(systole_mca_remote_t place) {
    return windows_[static_cast<size_t>(place.segment)];
  }
  const Window& window(systole_mca_remote_t place) const {
    return windows_[static_cast<size_t>(place.segment)];
  }

  std::vector<Window> windows_;
};

}  // namespace mpi
