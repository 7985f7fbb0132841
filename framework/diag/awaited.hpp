// What a waiting thread tells the hang detector and the watch for PEs that have left.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace systole {

// A wait's entry in the hang report, after the name of its function.
struct Description {
  // Such as "for a packet from PE 3 with tag 7". Further lines are shown below the first. PEs with
  // the same text share an entry, so leave out addresses and this PE's own number.
  Description(std::string what = {}) : text(std::move(what)) {}

  std::string text;
  // Only for a collective: a number that its members share, and the PEs without which it cannot
  // end. The report names those that are not in it.
  uint64_t group_id = 0;
  std::vector<int> needed;
};

// What a wait is for.
struct Awaited {
  const char* function;
  void* argument = nullptr;
  int (*awaits)(void* argument, int pe) = nullptr;
  // Called only when a hang report is made, by the waiting thread, inside pause(). Without it the
  // report names the PEs that `awaits` does.
  Description (*describe)(void* argument) = nullptr;
  // A module waits for a transfer of its own, which no deadlock can hold up.
  bool is_transfer = false;
  // PEs that are in their last finalize still serve it.
  bool is_in_finalize = false;
  // Whoever ends it rings the doorbell.
  bool is_rung = false;
};

// The `awaits` of a wait for one PE, whose number the argument points at.
inline int awaits_just(void* argument, int pe) {
  return *static_cast<int*>(argument) == pe ? 1 : 0;
}

// What the HangDetector keeps for each wait.
struct WaitAge {
  std::chrono::steady_clock::time_point since;        // zero until the wait has lasted
  std::chrono::steady_clock::time_point still_since;  // likewise, since anything moved
  uint32_t turns = 0;
  uint32_t described_for = 0;  // which report
};

}  // namespace systole
