// Ends a job whose PEs make different collective calls, and names both.
//
// Modules carry each call's signature in their messages, so members that differ end up waiting, at
// the latest in their next barrier. A PE whose wait lasts sends its log to the next member of each
// team, which compares it with its own: any mismatch has such a pair. What no wait has revealed by
// the end of a team comes out in a last exchange.
#pragma once

#include <chrono>

#include "framework/channel/debug_messages.hpp"
#include "framework/coll/router.hpp"

namespace systole {

// Any thread may call any member.
class MismatchDetector {
 public:
  // Shorter than the time in which a wait for a PE that has left fails, which would say less.
  static constexpr std::chrono::milliseconds kLongWait{30};

  MismatchDetector(DebugMessages& messages, const Progress& progress)
      : messages_(messages), progress_(progress) {}

  void adopt(Router& router);
  // Collective and blocking: the team's last call is `function`.
  void close(Router& router, const char* function);
  // The same for all teams that are left.
  void close_all(const char* function);

  // From a wait that has lasted.
  void attend();

 private:
  using Clock = std::chrono::steady_clock;

  // A PE that is next to this one in some teams.
  struct Reader {
    uint64_t told = 0;        // the calls on those teams, as of the last message
    bool has_unread = false;  // which bounds what a PE that never waits has to hold
  };

  void tell_readers();
  void hear_writers();

  DebugMessages& messages_;
  const Progress& progress_;
  std::mutex mutex_;
  Clock::time_point next_look_;
  std::map<uint64_t, Router*> teams_;  // by id
  std::map<int, Reader> readers_;      // by PE
  std::map<int, std::string> heard_;   // the last message from each PE that comes before this one
};

}  // namespace systole
