#include "runtime/debug/deadlock.hpp"

#include <unistd.h>

#include "framework/diag/hang_report.hpp"
#include "framework/diag/messages.hpp"
#include "runtime/host/threads.hpp"

namespace systole {
namespace {

using namespace std::chrono_literals;

constexpr auto kWaitBeforeWave = 1s;
// The wave's own packets move at the start of a watch, and so that part does not count.
constexpr auto kWatch = 1500ms;
constexpr auto kLeadIn = 400ms;
// A thread that has not polled for this long may have missed something.
constexpr auto kLongestGap = 300ms;
// The watches in a wave that takes no longer have an interval in common, and each PE polls in it.
constexpr auto kLongestWave = 2 * kWatch - kLeadIn - kLongestGap;
// Before a second report that lets the job go on. It doubles with each.
constexpr auto kFirstPatience = 60s;

}  // namespace

DeadlockDetector::DeadlockDetector(Policy policy, const Modules& modules, const Devices& devices,
                                   HangDetector& hang_detector, DebugMessages& messages)
    : modules_(modules),
      devices_(devices),
      hang_detector_(hang_detector),
      messages_(messages),
      policy_(policy),
      pe_(modules.boot()->pe()),
      parent_(pe_ == 0 ? -1 : pe_ & (pe_ - 1)) {
  const int64_t pe = pe_;
  for (int64_t bit = 1; (pe & bit) == 0 && pe + bit < modules.boot()->n_pes(); bit *= 2) {
    children_.push_back(static_cast<int>(pe + bit));
  }
}

void DeadlockDetector::attend(const Awaited& awaited, WaitAge& age) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const Clock::time_point now = Clock::now();
  if (!lock || (stage_ == Stage::kBetweenWaves && now - age.since < kWaitBeforeWave)) return;
  Thread& thread = threads_[gettid()];
  thread.still_since =
      now - thread.seen > kLongestGap ? now : std::max(thread.still_since, age.still_since);
  thread.seen = now;

  if (stage_ == Stage::kBetweenWaves) begin_wave(now);
  if (stage_ == Stage::kWatching) watch(awaited, age, now);
  if (stage_ == Stage::kGathering) gather(now);
}

void DeadlockDetector::begin_wave(Clock::time_point now) {
  if (parent_ < 0) {
    describes_ = still_since_ && (finding_.other_writer.empty() ||
                                  (!reported_ && now - *still_since_ >= patience_));
  } else if (const auto order = messages_.take(parent_, DebugMessages::kStillness)) {
    describes_ = !order->empty();
  } else {
    return;
  }
  for (const int child : children_)
    messages_.send(child, DebugMessages::kStillness, describes_ ? "describe" : "");
  std::erase_if(threads_, [&](const auto& entry) { return now - entry.second.seen > kLongestGap; });
  stage_ = Stage::kWatching;
  began_ = now;
  settled_ = false;
}

void DeadlockDetector::watch(const Awaited& awaited, WaitAge& age, Clock::time_point now) {
  if (now < began_ + kLeadIn) settled_ = modules_.are_settled();
  if (now < began_ + kWatch) return;
  const bool is_still = settled_ && std::ranges::all_of(threads_, [&](const auto& entry) {
                          return entry.second.still_since <= began_ + kLeadIn &&
                                 now - entry.second.seen <= kLongestGap;
                        });
  finding_ = {.is_still = is_still && modules_.are_settled() && !devices_.at_work()};
  if (finding_.is_still) finding_.other_writer = other_writer(static_cast<int>(threads_.size()));
  if (finding_.is_still && describes_)
    finding_.entries = '\0' + hang_detector_.describe_waits(awaited, age);
  stage_ = Stage::kGathering;
  children_heard_ = 0;
}

std::string DeadlockDetector::other_writer(int waiting_threads) const {
  if (policy_ == Policy::kReport) return "base_deadlock is 'report'";
  std::string what = what_else_may_write(waiting_threads);
  if (what.empty() && devices_.in_use()) what = "a device";
  if (const std::string name = modules_.without_settled(); what.empty() && !name.empty())
    what = "the component " + name;
  return what.empty() ? what : cat(what, " on PE ", pe_, " could still end a wait");
}

// A child's message is empty, or else a mark, its other_writer and its entries.
void DeadlockDetector::gather(Clock::time_point now) {
  for (; children_heard_ < children_.size(); ++children_heard_) {
    const auto message = messages_.take(children_[children_heard_], DebugMessages::kStillness);
    if (!message) return;
    finding_.is_still = finding_.is_still && !message->empty();
    if (!finding_.is_still) continue;
    const size_t entries = std::min(message->find('\0'), message->size());
    if (finding_.other_writer.empty()) finding_.other_writer = message->substr(1, entries - 1);
    finding_.entries += message->substr(entries);
  }
  stage_ = Stage::kBetweenWaves;
  if (parent_ < 0) {
    conclude(now);
  } else {
    messages_.send(parent_, DebugMessages::kStillness,
                   finding_.is_still ? "=" + finding_.other_writer + finding_.entries : "");
  }
}

void DeadlockDetector::conclude(Clock::time_point now) {
  if (!finding_.is_still || now - began_ > kLongestWave) {
    still_since_.reset();
    reported_ = false;
    return;
  }
  if (!still_since_) still_since_ = began_;
  if (!describes_) return;
  std::vector<std::string> answers;
  for (const char message : finding_.entries) {
    message == '\0' ? void(answers.emplace_back()) : answers.back().push_back(message);
  }
  const std::string table = "; what each PE is doing:\n" + hang_report(answers);
  if (finding_.other_writer.empty())
    fatal("deadlock: every PE waits, and nothing is in flight" + table);
  if (std::exchange(reported_, true)) return;
  patience_ = std::max<Clock::duration>(kFirstPatience, 2 * patience_);
  say(
      cat("warning: possible deadlock: every PE waits, and nothing is in flight. The job goes on, "
          "because ",
          finding_.other_writer, table));
}

}  // namespace systole
