// Tells the progress thread whether the program is driving progress by itself. The thread then
// stays out of the way, as each of its looks takes the program off its core.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace systole::support {

// The count is relaxed, and may lose an update: it only decides who does the work.
class Presence {
 public:
  using Clock = std::chrono::steady_clock;

  // The program is present while it polls `enough` times in each period.
  Presence(Clock::duration period, unsigned enough) : period_(period), enough_(enough) {}

  // For the program's threads. It soon stops writing, so that they can share the cache line.
  void note_poll() {
    if (const unsigned polls = polls_.load(std::memory_order_relaxed);
        polls < enough_ * kMostStretch) {
      polls_.store(polls + 1, std::memory_order_relaxed);
    }
  }

  // Whether it has polled enough in this period.
  bool is_evident() const { return polls_.load(std::memory_order_relaxed) >= enough_; }

  // For the progress thread: the same, or in the last period. Periods grow while that holds.
  bool holds(Clock::time_point now) {
    if (now >= period_end_) {
      const unsigned polls = polls_.exchange(0, std::memory_order_relaxed);
      periods_ = polls >= std::max(enough_ * stretch() / 2, enough_) ? periods_ + 1 : 0;
      period_end_ = now + period_ * stretch();
    }
    return periods_ != 0 || is_evident();
  }
  Clock::time_point next_look() const { return period_end_; }

 private:
  static constexpr unsigned kMostStretch = 16;
  static constexpr unsigned long kPeriodsPerStretch = 16;

  unsigned stretch() const {
    return static_cast<unsigned>(
        std::min<unsigned long>(1 + periods_ / kPeriodsPerStretch, kMostStretch));
  }

  const Clock::duration period_;
  const unsigned enough_;
  std::atomic<unsigned> polls_ = 0;
  unsigned long periods_ = 0;  // in a row in which it was present
  Clock::time_point period_end_;
};

}  // namespace systole::support
