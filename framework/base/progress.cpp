#include "framework/base/progress.hpp"

#include <sched.h>

#include <algorithm>
#include <thread>

#include "framework/diag/departure_watch.hpp"
#include "framework/diag/hang_detector.hpp"
#include "framework/diag/messages.hpp"

namespace systole {
namespace {

using namespace std::chrono_literals;

constexpr int kPausesBeforeYield = 128;
constexpr auto kYieldFor = 4ms;
// A plain store wakes nobody, so sleeps stay short: a small share of the time waited so far.
constexpr auto kLongestSleep = 900us;
constexpr int kSleepShare = 32;
// A wait that never sleeps, because other traffic moves, can hang too.
constexpr uint32_t kTurnsBetweenLooks = 1024;

void exit_if_ending(const systole_boot_module_t& boot) {
  if (int status = 0; boot.ending != nullptr && boot.ending(&status) != 0) exit_with_job(status);
}

void relax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

}  // namespace

void Progress::allow_background() {
  thread.is_urged = [this] { return stays_awake.exchange(false, std::memory_order_relaxed); };
  thread.advance = [this] {
    const NoCallbacks no_callbacks;
    return run_hooks();
  };
}

bool Progress::poll() const {
  if (run()) return true;
  if (crowded) sched_yield();
  thread_local uint32_t failures = 0;
  if (++failures % kTurnsBetweenLooks == 0 && in_test_loop != nullptr) in_test_loop();
  return false;
}

void Waiter::slow_pause() {
  if (++age_.turns % kTurnsBetweenLooks == 0 && progress_.hang_detector != nullptr) [[unlikely]]
    progress_.hang_detector->attend(awaited_, age_);
  if (progress_.run()) {
    moved();
    return;
  }
  if (pauses_ < kPausesBeforeYield && !progress_.yields_at_once()) {
    ++pauses_;
    relax();
    return;
  }
  if (pauses_ <= kPausesBeforeYield) {
    pauses_ = kPausesBeforeYield + 1;
    if (progress_.crowded || progress_.one_caller) {
      sched_yield();
    } else {
      turn_taking::yield();
    }
    return;
  }
  // Most crowded waits end within a few turns, and need not read the clock.
  constexpr int kFirstTimed = kPausesBeforeYield + 8;
  if (pauses_ <= kFirstTimed) {
    if (pauses_++ == kFirstTimed) since_ = Clock::now();
    sched_yield();
    return;
  }

  const auto waited = Clock::now() - since_;
  if (waited < kYieldFor) {
    exit_if_ending(*progress_.boot);
    sched_yield();
    return;
  }
  look_around();
  if (progress_.stays_awake.exchange(false, std::memory_order_relaxed)) {
    sched_yield();
    return;
  }
  std::this_thread::sleep_for(std::min<Clock::duration>(waited / kSleepShare, kLongestSleep));
}

void Waiter::look_around() {
  const systole_boot_module_t& boot = *progress_.boot;
  exit_if_ending(boot);
  if (progress_.hang_detector != nullptr) progress_.hang_detector->attend(awaited_, age_);
  if (progress_.watches_departures()) {
    if (watch_ == nullptr)
      watch_ = new DepartureWatch(boot, progress_.one_caller || has_one_thread(),
                                  progress_.time_in_flight);
    watch_->check(awaited_, progress_.is_settled());
  } else {
    stop_watching();
  }
}

void Waiter::stop_watching() {
  delete watch_;
  watch_ = nullptr;
}

}  // namespace systole
