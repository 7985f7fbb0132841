// Notices that a wait can never end because a PE has left the job, and ends the job.
#pragma once

#include <systole/mca/boot.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "framework/diag/awaited.hpp"

namespace systole {

// In this process; -1 if that cannot be told.
long count_threads();
inline bool has_one_thread() { return count_threads() == 1; }

// Lives while one wait makes no progress. A wait is hopeless when it needs the PE that left, or,
// where that cannot be told (a wait on the user's memory), when all the remaining PEs are stuck
// too.
class DepartureWatch {
 public:
  // `blocks_process` says that the process can do nothing else until the wait ends. Two looks
  // `between_looks` apart must agree, which lets what a PE sent before it exited arrive.
  DepartureWatch(const systole_boot_module_t& boot, bool blocks_process,
                 std::chrono::milliseconds between_looks);
  ~DepartureWatch();
  DepartureWatch(const DepartureWatch&) = delete;
  DepartureWatch& operator=(const DepartureWatch&) = delete;

  // Call after each failed poll. Until this PE's own transfers have settled it is not stuck, as
  // PEs in their last finalize still serve those.
  void check(const Awaited& awaited, bool is_settled);

 private:
  using Clock = std::chrono::steady_clock;

  struct Peer {
    systole_boot_state_t state;
    uint64_t stamp;  // which wait, in the upper half; how many polls it has made, in the lower
    bool awaited;
  };

  std::vector<Peer> look(const Awaited& awaited, bool is_served) const;

  const systole_boot_module_t& boot_;
  std::chrono::milliseconds between_looks_;
  bool speaks_for_process_;
  uint64_t stamp_;
  Clock::time_point next_look_;
  std::vector<Peer> before_;
};

}  // namespace systole
