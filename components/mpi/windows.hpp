// Puts, gets and atomics on MPI's windows: one for each writable segment, in one passive epoch.
#pragma once

#include <optional>
#include <set>
#include <systole/mca/support/engine.hpp>

#include "session.hpp"

namespace mpi {

namespace engine = systole::engine;
using engine::Operation;

class Windows : Pinned {
 public:
  // Collective, as are `open` and the destructor. It finds out what MPI's windows are good for, on
  // a small one, before the heap is put in one. The findings are the same on all PEs.
  explicit Windows(const Session& session);
  ~Windows();
  // False, with the obstacle set, if any PE cannot have them.
  bool open();
  bool is_open() const { return obstacle.empty() && !windows_.empty(); }
  MPI_Win of(int segment) const { return windows_[static_cast<size_t>(segment)]; }

  std::string obstacle;                    // why windows will not do at all
  const char* atomics_obstacle = nullptr;  // why not for atomics
  bool are_unaided = false;                // puts complete while the target makes no call of MPI

 private:
  MPI_Win create(void* base, size_t bytes);

  const Session& session_;
  std::vector<MPI_Win> windows_;
};

// The native half of a connection.
class WindowAccess : public engine::Connection {
 public:
  WindowAccess(const std::unique_ptr<Windows>& windows, int peer) : pe(peer), windows_(windows) {}

  void put(const engine::Target& target, std::string_view data, Operation* operation) override;
  void get(std::span<char> dest, const engine::Target& target, Operation* operation) override;
  bool atomic(const engine::Target& target, const engine::Amo& amo, void* result,
              Operation* operation) override;
  void flush(Operation& operation) override;

  const int pe;

 private:
  MPI_Win of(systole_mca_remote_t place) const { return windows_->of(place.segment); }
  void started(int code, systole_mca_remote_t place, Operation* operation);

  const std::unique_ptr<Windows>& windows_;
  std::set<int> unflushed_;  // segments
};

}  // namespace mpi
