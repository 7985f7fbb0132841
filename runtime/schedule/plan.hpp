// A committed schedule: the sched module moves its data, and this runs its hooks and keeps its
// depth.
#pragma once

#include <functional>
#include <vector>

#include "framework/diag/trace.hpp"
#include "framework/modules.hpp"
#include "runtime/schedule/matching.hpp"

namespace systole::schedule {

class Plan {
 public:
  // Collective.
  Plan(const char* function, const Modules& modules, const Progress& progress, const Trace& trace,
       const Items& items, const Matching& matching, uint64_t context, bool as_completed);
  ~Plan() { module_.list_destroy(list_); }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  bool is_running() const { return running_; }
  // Such as "item 3 (a send of 64 bytes to PE 1)", for the first whose post hook is still to run.
  std::string describe_unfinished() const;

  // `function` is the user's call.
  void start(const char* function);
  bool progress();
  void wait(const char* function);
  void execute(const char* function, size_t depth);
  // All pre hooks, then `move`, then all post hooks. The module moves the data if `move` does not.
  void run_around(const char* function, const std::function<bool()>& move);

 private:
  enum class State : char { kIdle, kStarted, kComplete };
  struct Entry {
    Item item;
    size_t match;
    size_t next_pre;      // the next item that has a pre hook, or the end
    uint64_t started_at;  // only for the trace
  };

  void begin(const char* function);
  void start_until(size_t limit);
  void start_next(size_t count);
  void call(const Hook& hook, const char* kind, size_t index);
  void trace_transfers(size_t first_report) const;
  bool poll();
  bool is_due() const;
  void await_due(const char* function);
  void check_own_matches(const char* function) const;
  void retire();
  std::string describe(size_t index) const;
  static int awaits(void* plan, int pe);
  static Description describe_wait(void* plan);

  const Progress& engine_;
  const Trace& trace_;
  const int pe_;
  const systole_sched_module_t& module_;
  const bool as_completed_;
  std::vector<Entry> entries_;
  void* list_;

  bool running_ = false;
  bool in_hook_ = false;
  bool in_background_ = false;  // the progress thread counts it among the operations in flight
  // In a run, each item is started, reported by the module, and retired by its post hook.
  size_t started_ = 0;
  size_t reported_ = 0;
  size_t retired_ = 0;
  std::vector<State> states_;
  std::vector<size_t> reports_;  // in their order
};

}  // namespace systole::schedule
