#include "framework/base/progress_thread.hpp"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <system_error>
#include <systole/mca/support/thread.hpp>
#include <utility>

#include "framework/diag/messages.hpp"

namespace systole {
namespace {

using namespace std::chrono_literals;

// A peer on this host wakes nobody, so the thread polls, after a share of the time without news.
constexpr auto kShortestNap = 20us;
constexpr auto kLongestNap = 8ms;
constexpr int kNapShare = 8;
constexpr int kRoundsInALook = 16;

}  // namespace

void ProgressThread::start() {
  std::call_once(started_,
                 [this] { thread_ = support::start_helper("systole-advance", [this] { run(); }); });
}

void ProgressThread::stop() {
  stopping_ = true;
  wake_now();
  if (thread_.joinable()) thread_.join();
  if (event_ >= 0) close(std::exchange(event_, -1));
}

void ProgressThread::halt() {
  stopping_ = true;
  if (thread_.get_id() == std::this_thread::get_id() || is_stuck_) return;
  // Not for ever: a turn that found an error waits for this thread to end the process.
  is_stuck_ = !std::unique_lock(turn_, std::chrono::system_clock::now() + 1s);
}

void ProgressThread::add_duty(Duty duty) {
  if (event_ < 0) event_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  try {
    if (event_ < 0) throw std::system_error(errno, std::generic_category());
    const std::scoped_lock guard(turn_);
    duties_.push_back(duty);
    start();
  } catch (const std::system_error& error) {
    fatal(cat("cannot start the progress thread: ", error.what()));
  }
  wake_now();
}

void ProgressThread::wake_now() { event_ >= 0 ? eventfd_write(event_, 1) : sem_post(&bell_); }

void ProgressThread::begin_watch() {
  // The program is likely to wait at once, so the thread's first look must find it present.
  note_poll();
  if (watch_.exchange(Watch::kNeeded) != Watch::kOff || !advance) return;
  try {
    start();
  } catch (const std::system_error& error) {
    warn(
        cat("nonblocking operations advance only in waits and tests, as the progress thread "
            "cannot start: ",
            error.what()));
  }
  wake_now();
}

void ProgressThread::run() {
  prctl(PR_SET_TIMERSLACK, 1000);  // the default, 50 us, is longer than a round trip
  for (std::unique_lock turn(turn_); !stopping_; turn.lock()) {
    descriptors_.clear();
    wake_on(event_);
    deadline_ = Clock::time_point::max();
    // The duties come last, as they prepare the network for the sleep.
    const bool moved = attend_operations(Clock::now());
    bool served = false;
    for (const Duty duty : duties_) served |= duty() != 0;
    if (moved || served) {
      moved_.store(true, std::memory_order_relaxed);
      last_move_ = Clock::now();
      if (any_in_flight() && advance && !presence_.holds(last_move_)) wake_at(last_move_);
    }
    turn.unlock();
    sleep();
  }
}

bool ProgressThread::attend_operations(Clock::time_point now) {
  Watch watch = watch_;
  if (watch == Watch::kOff || !advance) return false;
  const bool is_new_period = now >= presence_.next_look();
  const bool is_present = presence_.holds(now);
  if (!any_in_flight() && is_new_period) {
    const Watch next = watch == Watch::kNeeded ? Watch::kIdle : Watch::kOff;
    if (watch_.compare_exchange_strong(watch, next) && next == Watch::kOff) return false;
  }
  if (is_present || !any_in_flight()) {
    last_move_ = now;
    wake_at(presence_.next_look());
    // The program's calls may each poll only their own operation.
    int rounds = 0;
    while (is_new_period && any_in_flight() && rounds < kRoundsInALook && advance()) ++rounds;
    return rounds != 0;
  }
  const bool moved = advance();
  if (is_urged()) last_move_ = now;
  wake_at(now +
          std::clamp<Clock::duration>((now - last_move_) / kNapShare, kShortestNap, kLongestNap));
  return moved;
}

void ProgressThread::sleep() {
  const Clock::time_point now = Clock::now();
  if (deadline_ <= now) return;
  const auto as_timespec = [](Clock::duration time) {
    return timespec{time / 1s, time % 1s / 1ns};
  };
  const Clock::time_point until = std::min(deadline_, now + 24h);
  if (event_ < 0) {
    const timespec time = as_timespec(until.time_since_epoch());
    sem_clockwait(&bell_, CLOCK_MONOTONIC, &time);
    return;
  }
  const timespec time = as_timespec(until - now);
  ppoll(descriptors_.data(), descriptors_.size(), &time, nullptr);
  if (descriptors_[0].revents == 0) return;
  // A program that has closed this descriptor may have a file of its own under the number.
  check_descriptors();
  if (eventfd_t rings = 0; eventfd_read(event_, &rings) != 0 && errno == EBADF)
    fatal("the program has closed a descriptor of the progress thread");
}

}  // namespace systole
