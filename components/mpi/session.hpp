// The job as MPI sees it, from the first mpi module's enable to the last one's finalize.
#pragma once

#include <algorithm>
#include <memory>

#include "common.hpp"
#include "lifetime.hpp"

namespace mpi {

class Session {
 public:
  // Making and ending it are collective, so all PEs take and drop their shares in the same order.
  static std::shared_ptr<const Session> share();
  Session();

  // Why no data module can run, or null. Starts nothing.
  static const char* obstacle();
  // Whether MPI runs, or would be started, at MPI_THREAD_MULTIPLE.
  static bool will_allow_threads();

  bool is_local(int other) const { return host_of(other) == host_of(pe); }
  int host_of(int other) const { return hosts_[static_cast<size_t>(other)]; }

 private:
  struct Hold : Pinned {
    Hold();
    ~Hold() { lifetime::release(); }
  } hold_;

 public:
  const Comm comm;
  int pe = 0;
  int n_pes = 0;
  const bool allows_threads = will_allow_threads();

 private:
  std::vector<int> hosts_;  // by PE: the first PE of its host
};

// The query of a coll or sched component.
template <const auto& kModule>
const systole_mca_module_t* offer(int* /*priority*/, const char** reason) {
  static auto module = kModule;
  module.base.flags = (kModule.base.flags & ~SYSTOLE_MCA_CONCURRENT) | SYSTOLE_MCA_COMPLETE |
                      (Session::will_allow_threads() ? SYSTOLE_MCA_CONCURRENT : 0);
  *reason = Session::obstacle();
  return *reason == nullptr ? &module.base : nullptr;
}

}  // namespace mpi
