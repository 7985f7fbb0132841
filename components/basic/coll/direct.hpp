// The algorithm "direct": the PEs publish where their buffers are, each does a share of the work
// on them, and all synchronize. Unsuitable on all PEs if a buffer that peers need is private.
#pragma once

#include "shared_area.hpp"

namespace basic {

class Direct {
 public:
  void begin() { phase_ = Phase::kAnnounce; }
  Step advance(SharedArea& area, const Request& request);

 private:
  enum class Phase { kAnnounce, kWork, kReport, kLeave };

  bool find_buffers(const SharedArea& area, const Request& request);
  void copy(const Shape& shape) const;
  void combine(const Request& request) const;

  Phase phase_ = Phase::kAnnounce;
  std::vector<const char*> sources_;  // by rank, as mapped here
  std::vector<char*> dests_;
};

}  // namespace basic
