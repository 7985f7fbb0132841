#include "framework/diag/hang_detector.hpp"

#include <semaphore.h>
#include <sys/prctl.h>
#include <systole/private/launch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <systole/mca/support/thread.hpp>

#include "framework/diag/departure_watch.hpp"
#include "framework/diag/hang_report.hpp"
#include "framework/diag/messages.hpp"

namespace systole {
namespace {

using namespace std::chrono_literals;

// For this PE's waiting threads, which wake each millisecond, and longer while none has spoken.
constexpr auto kTimeForThreads = 50ms;
constexpr auto kTimeForFirstThread = 200ms;
// For one that was in a wait this recently, which a busy machine may keep off its CPU.
constexpr auto kTimeForKnownThread = 400ms;
// For the other PEs, since the last answer.
constexpr auto kTimeForNeighbours = 500ms;
constexpr auto kTimeForHosts = 1500ms;
constexpr auto kTimeToSaveTrace = 10s;
// After that the root must be lost, and a PE ends the job itself.
constexpr auto kTimeForRoot = 60s;

thread_local WaitScope* innermost_scope = nullptr;

// Counts SIGUSR1, and wakes the thread. Outside the runtime object, for the handler's sake.
sem_t doorbell;

void on_sigusr1(int /*signal*/) {
  const int error = errno;
  sem_post(&doorbell);
  errno = error;
}

// Changes SIGUSR1's handler, unless the program has one of its own.
bool swap_sigusr1(void (*from)(int), void (*to)(int)) {
  struct sigaction action{};
  if (sigaction(SIGUSR1, nullptr, &action) != 0 || action.sa_handler != from) return false;
  action = {};
  action.sa_handler = to;
  action.sa_flags = SA_RESTART;
  return sigaction(SIGUSR1, &action, nullptr) == 0;
}

Description awaited_pes(const Awaited& awaited, int n_pes) {
  std::vector<int> pes;
  for (int pe = 0; awaited.awaits != nullptr && pe < n_pes; ++pe) {
    if (awaited.awaits(awaited.argument, pe) != 0) pes.push_back(pe);
  }
  return {pes.empty() ? "" : "for " + pes_text(pes)};
}

}  // namespace

WaitScope::WaitScope(const char* function, std::function<Description()> describe)
    : function_(function),
      describe_(std::move(describe)),
      outer_(std::exchange(innermost_scope, this)) {}

WaitScope::~WaitScope() { innermost_scope = outer_; }

void WaitScope::moved() {
  if (innermost_scope != nullptr) innermost_scope->age_.still_since = {};
}

HangDetector::HangDetector(const systole_boot_module_t& boot, std::chrono::seconds timeout,
                           const Trace& trace, std::function<void()> save_trace)
    : boot_(boot),
      timeout_(timeout),
      trace_(trace),
      save_trace_(std::move(save_trace)),
      // Between hosts the whole job looks a thousand times a second at most.
      period_(boot.activity != nullptr ? 10ms : std::max(200ms, 1ms * boot.n_pes())) {
  sem_init(&doorbell, 0, 0);
  const bool is_seen = boot.activity != nullptr;
  takes_signal_ = !is_seen && std::getenv(SYSTOLE_LAUNCH_ENV_USR1) != nullptr &&
                  swap_sigusr1(SIG_IGN, on_sigusr1);
  watches_neighbours_ = !is_seen && (takes_signal_ || timeout != 0s);
  // A second thread makes locks dearer, so a PE that is seen from outside has one only to save its
  // trace.
  const bool needs_thread = watches_neighbours_ || (timeout != 0s && trace.on());
  if (!needs_thread || boot.allows_thread == nullptr || boot.allows_thread() == 0) return;

  try {
    thread_ = support::start_helper("systole-hang", [this] { stand_by(); });
    waits_look_ = false;
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): then only waits answer
  }
}

HangDetector::~HangDetector() {
  if (takes_signal_) swap_sigusr1(on_sigusr1, SIG_IGN);
  if (!thread_.joinable()) return;
  stopping_ = true;
  sem_post(&doorbell);
  thread_.join();
}

void HangDetector::note_neighbours(const std::function<pid_t(int)>& process_of) {
  for (int pe = 0; watches_neighbours_ && pe < boot_.n_pes(); ++pe) {
    const pid_t process = process_of(pe);
    if (process == 0) continue;
    const std::scoped_lock lock(entries_mutex_);
    neighbours_.emplace_back(pe, process);
  }
}

void HangDetector::stand_by() {
  for (;;) {
    const auto until = (Clock::now() + (timeout_ != 0s ? period_ : 24h)).time_since_epoch();
    const timespec time{until / 1s, until % 1s / 1ns};
    const bool signalled = sem_clockwait(&doorbell, CLOCK_MONOTONIC, &time) == 0;
    if (stopping_ || exiting_with_job()) return;
    const std::scoped_lock lock(look_mutex_);
    look(nullptr, signalled);
  }
}

void HangDetector::attend() {
  if (WaitScope* scope = innermost_scope) attend({scope->function_}, scope->age_);
}

void HangDetector::attend(const Awaited& awaited, WaitAge& age) {
  const Clock::time_point now = Clock::now();
  if (age.since == Clock::time_point()) age.since = now;
  const Wait wait{awaited, age};
  if (gathering_) {
    enter(wait);
  } else if (now - age.since > kTimeForThreads) {  // a short wait must not allocate
    const std::scoped_lock lock(entries_mutex_);
    std::erase_if(last_seen_,
                  [&](const auto& it) { return now - it.second > kTimeForKnownThread; });
    last_seen_[std::this_thread::get_id()] = now;
  }
  if (age.still_since == Clock::time_point() || (awaited.is_transfer && innermost_scope == nullptr))
    age.still_since = now;
  if (in_long_wait) in_long_wait(awaited, age);

  const bool overdue = timeout_ != 0s && is_overdue(age, now);
  if (!overdue && !waits_look_) return;
  const std::unique_lock lock(look_mutex_, std::try_to_lock);
  if (!lock) return;
  if (overdue) {
    time_out(wait);
  } else if (now >= next_look_) {
    next_look_ = now + period_;
    look(&wait, takes_signal_ && sem_trywait(&doorbell) == 0);
  }
}

bool HangDetector::is_overdue(const WaitAge& age, Clock::time_point now) {
  // A wait that has not been here for long was suspended, as by Ctrl-Z, and starts anew.
  if (now - attended_at_.load() > timeout_ / 2 + 1s) resumed_at_ = now;
  attended_at_ = now;
  return now - std::max(age.since, resumed_at_.load()) >= timeout_;
}

void HangDetector::enter(const Wait& wait) {
  if (const uint32_t report = reports_; std::exchange(wait.age.described_for, report) == report)
    return;
  const WaitScope* scope = innermost_scope;
  const Awaited& awaited = wait.awaited;
  const char* function = scope != nullptr ? scope->function_ : awaited.function;
  if (function == nullptr) function = "a component";
  Description description = scope != nullptr              ? scope->describe_()
                            : awaited.describe != nullptr ? awaited.describe(awaited.argument)
                                                          : awaited_pes(awaited, boot_.n_pes());
  if (gettid() != getpid()) {
    std::array<char, 17> name{};
    prctl(PR_GET_NAME, name.data());
    description.text.insert(0, cat("[thread ", name.data(), "] "));
  }
  if (ends_job_) {
    const auto since = static_cast<uint64_t>(wait.age.since.time_since_epoch() / 1ns);
    trace_.span(cat(function, " (unfinished)"), since, Trace::now());
  }
  const std::scoped_lock lock(entries_mutex_);
  entries_ += hang_entry(function, description);
  last_seen_.erase(std::this_thread::get_id());
}

void HangDetector::look(const Wait* own, bool signalled) {
  if (timeout_ != 0s && !hung_since_ && OobGather(boot_, OobGather::kHang).has_root()) {
    take_part(OobGather::kHang, own, false);
  }
  // Every PE gets the signal, so without it there is nothing to ask the launcher.
  if (!signalled && boot_.activity == nullptr) return;
  const uint64_t known = last_request_;
  while (OobGather(boot_, last_request_ + 1).has_root()) ++last_request_;
  if (last_request_ != known) {
    take_part(last_request_, own, false);
  } else if (signalled) {
    const bool alone = !OobGather(boot_, ++last_request_).offer();
    take_part(last_request_, own, alone);
  }
}

void HangDetector::time_out(const Wait& own) {
  if (!hung_since_) {
    take_part(OobGather::kHang, &own, !OobGather(boot_, OobGather::kHang).offer());
  } else if (Clock::now() - *hung_since_ > kTimeForRoot) {
    take_part(OobGather::kHang, &own, true);
  }
}

std::string HangDetector::own_answer(const Wait* own) {
  const auto take = [&] {
    const std::scoped_lock lock(entries_mutex_);
    return std::exchange(entries_, {});
  };
  take();
  ++reports_;
  gathering_ = true;
  if (own != nullptr) enter(*own);
  const Clock::time_point start = Clock::now();
  const auto expects_more = [&] {
    const std::scoped_lock lock(entries_mutex_);
    const Clock::duration waited = Clock::now() - start;
    const auto is_recent = [&](const auto& it) { return start - it.second < kTimeForKnownThread; };
    return (entries_.empty() && waited < kTimeForFirstThread) ||
           (waited < kTimeForKnownThread && std::ranges::any_of(last_seen_, is_recent));
  };
  for (bool more = !has_one_thread(); more; more = expects_more())
    std::this_thread::sleep_for(kTimeForThreads);
  std::string answer = take();
  gathering_ = false;
  if (answer.empty()) answer = hang_entry(systole_launch_activity(0));
  const std::scoped_lock lock(entries_mutex_);
  for (const auto& [pe, process] : neighbours_) {
    answer += hang_sighting(pe, systole_launch_activity(process));
  }
  return answer;
}

std::string HangDetector::describe_waits(const Awaited& awaited, WaitAge& age) {
  const std::scoped_lock lock(look_mutex_);
  const Wait wait{awaited, age};
  return own_answer(&wait);
}

void HangDetector::take_part(uint64_t topic, const Wait* own, bool alone) {
  const bool is_hang = topic == OobGather::kHang;
  const bool saves = is_hang && !ends_job_.exchange(true) && trace_.on();
  const std::string answer = own_answer(own);
  // Before the answer, after which this process may be killed.
  if (saves) save_trace_();
  if (is_hang) hung_since_ = Clock::now();

  const OobGather call(boot_, topic);
  std::string text;
  if (alone) {
    text = cat("what PE ", boot_.pe(), " is doing (the launcher cannot ask the others):\n",
               hang_report({answer}, boot_.pe()));
  } else {
    call.answer(answer);
    if (!call.is_root()) return;
    const Clock::duration patience =
        boot_.activity != nullptr ? kTimeForNeighbours : kTimeForHosts + period_;
    text = "what each PE is doing:\n" + report(call, patience + (saves ? kTimeToSaveTrace : 0s));
    if (!call.is_root()) return;  // another offer has come to light
  }
  if (is_hang) fatal(cat("a wait has lasted ", timeout_.count(), " s (base_hang_timeout); ", text));
  say(text);
}

std::string HangDetector::report(const OobGather& call, Clock::duration patience) const {
  std::vector<std::string> answers;
  for (const std::optional<std::string>& answer : call.hear(patience)) {
    const auto pe = static_cast<int>(answers.size());
    answers.push_back(answer ? *answer
                             : (boot_.activity != nullptr ? hang_entry(boot_.activity(pe)) : ""));
  }
  return hang_report(answers);
}

}  // namespace systole
