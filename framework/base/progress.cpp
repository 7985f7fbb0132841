#include "framework/base/progress.hpp"

#include <sched.h>

#include <algorithm>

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
constexpr auto kShortestSleep = 50us;
constexpr int kSleepShare = 32;
// A timer that ends before the kernel's next tick costs as much as the sleep itself.
constexpr auto kSleepUntilRung = 4ms;
// Where more PEs than this share a CPU, sleeps are longer, or waking up would take all its time.
constexpr int kPollersPerCpu = 4;
// A wait that never sleeps, because other traffic moves, can hang too.
constexpr uint32_t kTurnsBetweenLooks = 1024;

void exit_if_ending(const systole_boot_module_t& boot) {
  if (int status = 0; boot.ending != nullptr && boot.ending(&status) != 0) exit_with_job(status);
}

void yield() { sched_yield(); }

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
  Doorbell& doorbell = progress_.doorbell;
  sleeps_at_once_ = sleeps_at_once_ || doorbell.should_sleep();
  const bool is_first = pauses_ <= kPausesBeforeYield;
  // Most crowded waits end within a few turns, and need not read the clock.
  constexpr int kFirstTimed = kPausesBeforeYield + 8;
  if (pauses_ <= kFirstTimed) {
    pauses_ = sleeps_at_once_ ? kFirstTimed + 1 : std::max(pauses_, kPausesBeforeYield) + 1;
    if (pauses_ > kFirstTimed) since_ = Clock::now();
    if (sleeps_at_once_) return sleep(kShortestSleep);
    return doorbell.watch(
        is_first && !progress_.crowded && !progress_.one_caller ? turn_taking::yield : yield);
  }

  const auto waited = Clock::now() - since_;
  if (waited < kYieldFor) {
    exit_if_ending(*progress_.boot);
    if (!sleeps_at_once_) return doorbell.watch(yield);
    if (awaited_.is_rung) return sleep(kSleepUntilRung);
  } else if (!listens_) {
    look_around();
    if (progress_.stays_awake.exchange(false, std::memory_order_relaxed)) return yield();
  }
  sleep(std::clamp<Clock::duration>(waited / kSleepShare, kShortestSleep, kLongestSleep));
}

// In two pauses, with a poll between them.
void Waiter::sleep(Clock::duration longest) {
  listens_ = !listens_;
  if (listens_) {
    rings_ = progress_.doorbell.listen();
  } else {
    progress_.doorbell.sleep(rings_, longest * std::max(progress_.pes_per_cpu / kPollersPerCpu, 1));
  }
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
