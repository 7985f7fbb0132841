// The job as MPI sees it, from the first mpi module's enable to the last one's finalize.
#pragma once

#include <algorithm>

#include "heartbeat.hpp"
#include "lifetime.hpp"
#include "shared.hpp"

namespace mpi {

class Session {
 public:
  Session();

  // Why no data module can run, or null. Starts nothing.
  static const char* obstacle();

  bool is_local(int other) const { return std::ranges::binary_search(neighbours_, other); }
  int host_of(int other) const { return hosts_[static_cast<size_t>(other)]; }
  // Blocks without serving peers, so it is only for setting up.
  void barrier() const { check(PMPI_Barrier(comm), "pass a barrier"); }

 private:
  struct Hold {
    Hold();
    ~Hold() { lifetime::release(); }
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
  } hold_;

 public:
  const Comm comm;
  int pe = 0;
  int n_pes = 0;
  bool allows_threads = false;  // MPI_THREAD_MULTIPLE

 private:
  void meet_neighbours();
  void watch_hosts();

  std::vector<int> neighbours_;
  std::vector<int> hosts_;  // by PE: the first PE of its host
  std::optional<Heartbeat> heartbeat_;
};

// The query of a data component.
template <const auto& kModule>
const systole_mca_module_t* offer(int* /*priority*/, const char** reason) {
  *reason = Session::obstacle();
  return *reason == nullptr ? &kModule.base : nullptr;
}

}  // namespace mpi
