// The progress engine, and the one way in which every layer waits.
#pragma once

#include <systole/mca/boot.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "framework/base/doorbell.hpp"
#include "framework/base/progress_thread.hpp"
#include "framework/base/turn_taking.hpp"
#include "framework/diag/awaited.hpp"

namespace systole {

class Progress {
 public:
  using Hook = int (*)();

  // Hooks are added while the runtime starts, before other threads can call it.
  void add(Hook hook) {
    if (hook != nullptr) hooks_.push_back(hook);
  }
  void clear() {
    thread.stop();
    hooks_.clear();
    runtime_work = nullptr;
  }

  // Whether anything moved.
  bool run() const {
    thread.note_poll();
    return run_hooks() || thread.has_news();
  }
  // From now on the progress thread may run the hooks too.
  void allow_background();

  // The same for a caller who is likely to be in a loop, as after a test that failed.
  bool poll() const;

  mutable ProgressThread thread;
  mutable Doorbell doorbell;
  const systole_boot_module_t* boot = nullptr;
  // What the runtime itself has to move on, after the modules' hooks; may be null.
  std::function<bool()> runtime_work;
  bool crowded = false;  // the host has more PEs than the job has CPUs there
  int pes_per_cpu = 1;
  bool one_caller = false;  // while a thread waits in the library, no other may call it
  class HangDetector* hang_detector = nullptr;  // makes the hang report
  // Whether a device is at work, which may end a wait without any PE's help; may be null.
  std::function<bool()> device_at_work;
  // Called now and then in a loop of the program's own around a test; may be null.
  std::function<void()> in_test_loop;
  // Whether no module has a transfer under way; see `settled` in mca.h.
  std::function<bool()> is_settled;
  std::chrono::milliseconds time_in_flight{150};  // that a packet of a PE that has exited may need
  bool all_have_come = false;  // to their last finalize, so that none counts as gone
  // Set by a module whose transfers move only while it is polled. Relaxed: it is a hint.
  mutable std::atomic<bool> stays_awake = false;

  // Whether what a wait is for may need this very CPU.
  bool yields_at_once() const {
    return crowded || turn_taking::evident.load(std::memory_order_relaxed);
  }

  // Whether a wait has to look out for PEs that have left.
  bool watches_departures() const {
    return !all_have_come && boot->any_departed != nullptr && boot->any_departed() != 0 &&
           (device_at_work == nullptr || !device_at_work());
  }

 private:
  bool run_hooks() const {
    int moved = 0;
    for (const Hook hook : hooks_) moved |= hook();
    return (runtime_work && runtime_work()) || moved != 0;
  }

  std::vector<Hook> hooks_;
};

// While one lives, progress in its thread runs none of the program's callbacks.
class NoCallbacks {
 public:
  NoCallbacks() : before_(std::exchange(here_, true)) {}
  ~NoCallbacks() { here_ = before_; }
  NoCallbacks(const NoCallbacks&) = delete;
  NoCallbacks& operator=(const NoCallbacks&) = delete;

  static bool here() { return here_; }

 private:
  static inline thread_local bool here_ = false;
  bool before_;
};

// Of a module's request. Acquire: another thread's progress call may have written its result.
template <class Request>
bool is_done(const Request& request) {
  return __atomic_load_n(&request.done, __ATOMIC_ACQUIRE) != 0;
}

// Call pause() after each poll that found nothing. It spins briefly, then yields, then sleeps.
//
// The hang report and base_hang_timeout know only threads that pause here. A layer whose workers
// sleep elsewhere keeps one thread in a Waiter, whose `describe` says what they all lack, and which
// calls renew() whenever a worker has done something or is in the user's code.
class Waiter {
 public:
  // Bare polls: a cache line's round trip would be lengthened by anything else in the loop.
  static constexpr int kSpins = 1024;

  Waiter(const Progress& progress, const Awaited& awaited)
      : progress_(progress), awaited_(awaited), spins_(progress.yields_at_once() ? 0 : kSpins) {
    progress.thread.note_poll();
  }
  ~Waiter() {
    if (watch_ != nullptr) stop_watching();
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  void pause() {
    if (spins_ > 0) [[likely]] {
      --spins_;
    } else {
      slow_pause();
    }
  }

  // Something happened, so more is likely to happen soon.
  void moved() {
    progress_.thread.note_poll();
    pauses_ = 0;
    listens_ = false;
    age_.still_since = {};
    if (watch_ != nullptr) stop_watching();
  }

  // base_hang_timeout counts from here. moved() does not do that: traffic may never end a wait.
  void renew() { age_.since = {}; }

  // For a thread that drives progress and sleeps by itself: all that a long pause does besides.
  void look_around();

  void after_poll(bool anything_moved) { anything_moved ? moved() : pause(); }

  using Clock = std::chrono::steady_clock;

 private:
  void slow_pause();
  void sleep(Clock::duration longest);
  void stop_watching();

  const Progress& progress_;
  Awaited awaited_;
  int spins_;
  int pauses_ = 0;
  bool sleeps_at_once_ = false;  // in place of yielding
  bool listens_ = false;
  uint32_t rings_ = 0;
  Clock::time_point since_;
  WaitAge age_;
  class DepartureWatch* watch_ = nullptr;  // owned; a bare pointer keeps this class cheap to inline
};

}  // namespace systole
