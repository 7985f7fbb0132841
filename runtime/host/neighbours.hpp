// The PEs of this host. Only the first reads what all have published, so start-up stays linear.
#pragma once

#include <mutex>
#include <vector>

#include "framework/boot/exchange.hpp"

namespace systole {

// The PEs of this host that may use just the same CPUs as this one, and its place among them.
struct CpuShare {
  int sharers;
  int turn;
};

class Neighbours {
 public:
  // Puts a key.
  Neighbours(const systole_boot_module_t& boot, bool threads, bool has_fabric);
  // After a fence, on the host's first PE alone.
  void survey() const;
  // After another, and collective. `control` may be null.
  void meet(control::Control* control);

  int first() const { return pes_.front(); }
  int count() const { return static_cast<int>(pes_.size()); }
  // Among the PEs of this host; -1 for one of another.
  int rank_of(int pe) const;

  // These are for after `meet`.
  int pes_per_cpu() const { return pes_per_cpu_; }  // rounded up
  bool threads_anywhere() const { return (flags_ & kThreads) != 0; }
  bool fabric_everywhere() const { return (flags_ & kNoFabric) == 0; }
  systole_mca_place_t place_of(int pe) const;
  CpuShare share() const;

 private:
  static constexpr uint64_t kThreads = 1;
  static constexpr uint64_t kNoFabric = 2;

  const systole_boot_module_t& boot_;
  std::vector<int> pes_;
  uint64_t flags_;
  int pes_per_cpu_ = 1;
  std::vector<systole_mca_place_t> places_;  // by rank, or empty
  mutable std::once_flag share_known_;
  mutable CpuShare share_{};
};

}  // namespace systole
