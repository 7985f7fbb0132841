// Finds that every PE waits and nothing is in flight, on one host or many.
//
// While PE 0 is in a long wait, it sends waves down a binomial tree. Each PE passes a wave on, has
// its modules confirm that all they sent has arrived, and watches its own waits for a fixed time. A
// PE that computes or sleeps passes nothing on. If a wave returns soon enough, all the watches have
// overlapped; if nothing moved in any of them, nothing that Systole does can end a wait.
#pragma once

#include <chrono>

#include "framework/channel/debug_messages.hpp"
#include "framework/device/devices.hpp"
#include "framework/diag/hang_detector.hpp"
#include "framework/modules.hpp"

namespace systole {

class DeadlockDetector {
 public:
  // In the order of base_deadlock's choices.
  enum class Policy { kEnd, kReport, kIgnore };

  DeadlockDetector(Policy policy, const Modules& modules, const Devices& devices,
                   HangDetector& hang_detector, DebugMessages& messages);

  // From any thread's wait, about every millisecond once nothing moves.
  void attend(const Awaited& awaited, WaitAge& age);

 private:
  using Clock = std::chrono::steady_clock;

  enum class Stage { kBetweenWaves, kWatching, kGathering };
  struct Thread {
    Clock::time_point seen;
    Clock::time_point still_since;
  };
  // Of this PE and those below it in the tree.
  struct Finding {
    bool is_still = false;
    std::string other_writer;  // what else could end a wait; empty for nothing
    std::string entries;       // for the hang report, each PE's after a NUL
  };

  void begin_wave(Clock::time_point now);
  void watch(const Awaited& awaited, WaitAge& age, Clock::time_point now);
  void gather(Clock::time_point now);
  void conclude(Clock::time_point now);
  std::string other_writer(int waiting_threads) const;

  const Modules& modules_;
  const Devices& devices_;
  HangDetector& hang_detector_;
  DebugMessages& messages_;
  const Policy policy_;
  const int pe_;
  const int parent_;
  std::vector<int> children_;  // ascending

  std::mutex mutex_;
  std::map<pid_t, Thread> threads_;
  Stage stage_ = Stage::kBetweenWaves;
  Clock::time_point began_;
  bool describes_ = false;
  bool settled_ = false;
  size_t children_heard_ = 0;
  Finding finding_;

  // PE 0's, about the waves in a row that found the job still.
  std::optional<Clock::time_point> still_since_;
  bool reported_ = false;
  Clock::duration patience_{};
};

}  // namespace systole
