// Finds out exactly when nothing can happen any more, in a dataflow array or in a team's mailboxes.
//
// A process answers only while it is at rest, with the messages that it has sent and received. If
// two rounds in a row give the same sums, and as many were received as sent, no process did
// anything between them and nothing is in flight (Mattern's four counters, 1987).
#pragma once

#include <array>
#include <optional>

#include "runtime/handles/teams.hpp"

namespace systole {

class TerminationDetector {
 public:
  // The other counts are the caller's.
  static constexpr size_t kSent = 0;
  static constexpr size_t kReceived = 1;
  static constexpr size_t kFirstFree = 2;
  using Counts = std::array<int64_t, 6>;

  TerminationDetector(const char* function, Team& team) : function_(function), team_(team) {}

  bool is_open() const { return open_; }
  // Gives this process's answer in a new round.
  void answer(const Counts& mine);
  // Whether the round has just ended.
  bool poll();

  // After a round. All processes get the same.
  const Counts& sums() const { return sums_; }
  // The sums, if the team is at rest.
  std::optional<Counts> verdict();

  // While a round is open, as in Awaited.
  bool awaits(int pe);
  Description describe() const;

 private:
  void dispatch();

  const char* function_;
  Team& team_;
  bool open_ = false;
  Counts sums_{};
  std::optional<Counts> before_;
  size_t summed_ = 0;  // a module may take them only a few at a time
  const systole_coll_module_t* module_ = nullptr;
  systole_coll_request_t request_{};
};

}  // namespace systole
