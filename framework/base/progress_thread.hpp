// The one thread that drives progress while the program does not. It has two kinds of work: the
// duties of modules that serve peers, and the program's nonblocking operations.
#pragma once

#include <poll.h>
#include <semaphore.h>
#include <systole/mca/mca.h>

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <systole/mca/support/presence.hpp>
#include <thread>
#include <vector>

namespace systole {

class ProgressThread {
 public:
  using Clock = support::Presence::Clock;
  using Duty = int (*)();

  ProgressThread() { sem_init(&bell_, 0, 0); }
  ~ProgressThread() { stop(); }
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;

  // For good. `halt` is for a process that fails: it does not wait long for the thread.
  void stop();
  void halt();

  // ---- Duties, as in mca.h ----

  // Only while the runtime starts.
  void add_duty(Duty duty);
  void wake_on(int descriptor) { descriptors_.push_back({descriptor, POLLIN, 0}); }
  void wake_at(Clock::time_point time) { deadline_ = std::min(deadline_, time); }
  void wake_now();

  // ---- Nonblocking operations ----

  // What advances them. Set it before the first; while it is null they are left to the program.
  std::function<bool()> advance;
  // Whether a module has asked to be polled again soon.
  std::function<bool()> is_urged;

  // These three are sequentially consistent: either the thread sees an operation before it goes to
  // sleep, or `take_over` sees it asleep.
  // Threads that use different shards share no cache line.
  static constexpr size_t kShards = 8;
  void operation_begins(size_t shard = 0) { ++in_flight_[shard].count; }
  void operation_ends(size_t shard = 0) { --in_flight_[shard].count; }
  // When a call returns to the program, which may not come back for long.
  void take_over() {
    if (watch_ != Watch::kNeeded && any_in_flight()) begin_watch();
  }

  // For each poll of the program's.
  void note_poll() { presence_.note_poll(); }
  // Whether the thread has moved anything since the last call. Relaxed: it is a hint.
  bool has_news() {
    return moved_.load(std::memory_order_relaxed) &&
           moved_.exchange(false, std::memory_order_relaxed);
  }

 private:
  // Of operations. It outlasts them by a look, so that a series of short ones rings no bell.
  enum class Watch { kOff, kIdle, kNeeded };

  struct alignas(128) Shard {
    std::atomic<size_t> count = 0;
  };

  bool any_in_flight() const {
    return std::ranges::any_of(in_flight_, [](const Shard& shard) { return shard.count != 0; });
  }
  void begin_watch();
  void start();
  void run();
  bool attend_operations(Clock::time_point now);
  void sleep();

  support::Presence presence_{std::chrono::microseconds(500), 1};
  std::atomic<bool> moved_ = false;
  std::atomic<Watch> watch_ = Watch::kOff;
  std::array<Shard, kShards> in_flight_;

  std::timed_mutex turn_;  // held while the thread works
  std::vector<Duty> duties_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> is_stuck_ = false;  // `halt` has waited in vain
  // A job without a network has no duty, and must survive the program's closing of descriptors.
  sem_t bell_{};
  int event_ = -1;  // the bell, once there is a duty
  std::once_flag started_;
  std::thread thread_;

  // The thread's own.
  std::vector<pollfd> descriptors_;
  Clock::time_point deadline_;
  Clock::time_point last_move_;
};

}  // namespace systole
