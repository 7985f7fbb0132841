// base_hang_timeout and SIGUSR1: finds out what each PE is waiting in.
//
// A waiting thread describes its own wait when it sees that a report is being made, so waits keep
// no record. What the other PEs do is seen from outside or, on several hosts, told by a thread or
// by a neighbour.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "framework/diag/awaited.hpp"
#include "framework/diag/oob_gather.hpp"
#include "framework/diag/trace.hpp"

namespace systole {

// While it lives, the hang report shows this for the thread, whatever a component waits for.
class WaitScope {
 public:
  WaitScope(const char* function, std::function<Description()> describe);
  ~WaitScope();
  WaitScope(const WaitScope&) = delete;
  WaitScope& operator=(const WaitScope&) = delete;

  // Something has moved, while this thread may be waiting in a boot module.
  static void moved();

 private:
  friend class HangDetector;

  const char* function_;
  std::function<Description()> describe_;
  WaitAge age_;
  WaitScope* outer_;
};

class HangDetector {
 public:
  // `timeout` is zero for none. `save_trace` is called, on any thread, when it ends the job.
  HangDetector(const systole_boot_module_t& boot, std::chrono::seconds timeout, const Trace& trace,
               std::function<void()> save_trace);
  ~HangDetector();
  HangDetector(const HangDetector&) = delete;
  HangDetector& operator=(const HangDetector&) = delete;

  // `process_of` gives 0 for a PE whose process cannot be seen from here.
  void note_neighbours(const std::function<pid_t(int)>& process_of);

  // Now and then, from a wait that has lasted.
  void attend(const Awaited& awaited, WaitAge& age);
  // The same for this thread's WaitScope, if it has one.
  void attend();

  // This PE's entries for a hang report, from inside `in_long_wait`.
  std::string describe_waits(const Awaited& awaited, WaitAge& age);

  // Called in each `attend`, if it is set.
  std::function<void(const Awaited&, WaitAge&)> in_long_wait;

 private:
  using Clock = std::chrono::steady_clock;

  struct Wait {
    const Awaited& awaited;
    WaitAge& age;
  };

  void stand_by();
  bool is_overdue(const WaitAge& age, Clock::time_point now);
  void enter(const Wait& wait);

  // These need look_mutex_. `own` is the calling thread's wait, if it has one.
  void look(const Wait* own, bool signalled);
  void time_out(const Wait& own);
  void take_part(uint64_t topic, const Wait* own, bool alone);
  std::string own_answer(const Wait* own);
  std::string report(const OobGather& call, Clock::duration patience) const;

  const systole_boot_module_t& boot_;
  const std::chrono::seconds timeout_;
  const Trace& trace_;
  const std::function<void()> save_trace_;
  const Clock::duration period_;
  bool takes_signal_ = false;
  bool watches_neighbours_ = false;
  bool waits_look_ = true;  // else the thread does

  std::mutex look_mutex_;
  Clock::time_point next_look_;
  uint64_t last_request_ = 0;
  std::optional<Clock::time_point> hung_since_;

  std::mutex entries_mutex_;
  std::string entries_;
  std::map<std::thread::id, Clock::time_point> last_seen_;  // in a wait, and not yet in `entries_`
  std::vector<std::pair<int, pid_t>> neighbours_;           // PEs of this host, and their processes
  // Sequentially consistent: none of this is on a fast path.
  std::atomic<Clock::time_point> attended_at_{};
  std::atomic<Clock::time_point> resumed_at_{};
  std::atomic<uint32_t> reports_ = 0;
  std::atomic<bool> gathering_ = false;
  std::atomic<bool> ends_job_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace systole
