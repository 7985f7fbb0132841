// Finds out exactly when nothing in an array can happen any more.
//
// A process answers only while it is at rest, with the records that it has sent and received. If
// two rounds in a row give the same sums, and as many were received as sent, no process did
// anything between them and nothing is in flight (Mattern's four counters, 1987).
#pragma once

#include <array>
#include <optional>

#include "runtime/dataflow/group.hpp"

namespace systole::prt {

class TerminationDetector {
 public:
  enum Field { kSent, kReceived, kUnfinished, kHeld, kStarved, kStopped, kFields };
  using Counts = std::array<int64_t, kFields>;

  explicit TerminationDetector(const Group& group) : group_(group) {}

  bool is_open() const { return open_; }
  // Gives this process's answer in a new round.
  void answer(const Counts& mine);
  // Whether the round has just ended.
  bool poll();
  // After a round: the job's sums, if it is at rest. All processes get the same.
  std::optional<Counts> verdict();

 private:
  void dispatch();

  const Group& group_;
  bool open_ = false;
  Counts sums_{};
  std::optional<Counts> before_;
  size_t summed_ = 0;  // a module may take them only a few at a time
  systole_coll_request_t request_{};
};

}  // namespace systole::prt
