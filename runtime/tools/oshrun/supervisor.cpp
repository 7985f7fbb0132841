#include "runtime/tools/oshrun/supervisor.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

using namespace std::chrono_literals;

// A PE that sets `ending` cannot wake us, so we look this often.
constexpr auto kTick = 50ms;
// The steps by which an ending job's processes go: by themselves, when asked, or killed.
constexpr auto kTimeToLeave = 100ms;
constexpr int kMostExtraTicks = 40;  // for PEs that wait for a CPU
constexpr auto kTimeToFlush = 300ms;
constexpr auto kTimeForExitHandlers = 10s;
constexpr auto kTimeForSignalHandlers = 2s;
constexpr auto kStalledReader = 500ms;

std::string line(const std::string& message) { return "oshrun: " + message + "\n"; }

}  // namespace

Supervisor::Supervisor(const Options& options, const std::vector<Cpus>& places)
    : n_pes_(static_cast<int>(places.size())),
      timeout_(options.timeout),
      control_(n_pes_),
      mark_(control_.path()),
      spawner_(options, places, control_, mark_, signals_),
      keeper_(mark_),
      output_(options.tag_output) {
  // The job's orphans become our children, so having no children means that the job is gone.
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the job's orphans");
}

int Supervisor::run() {
  if (timeout_) timeout_at_ = Clock::now() + std::chrono::ceil<Clock::duration>(*timeout_);
  for (int pe = 0; pe < n_pes_ && !status_; ++pe) {
    running_.emplace(spawner_.start(pe, output_.connect(pe)), pe);
    handle_events();
    on_time();
  }
  output_.start();
  while (anybody_left()) {
    // After a signal, what the PEs left running may be a handler at work.
    if (running_.empty() && interrupts_.empty()) look_after_helpers();
    wait();
    handle_events();
    on_time();
    output_.say(hang_reporter_.look().value_or(""));
  }
  keeper_.dismiss();
  deliver_output();
  return status_.value_or(0);
}

void Supervisor::look_after_helpers() {
  if (spares_helpers()) {
    end_helpers_at_ = std::min(end_helpers_at_, Clock::now() + kTimeForHelpers);
    if (Clock::now() < end_helpers_at_) return;
    message_ = line(ended_helpers_text(members(ProcessTable())));
    helpers_are_due_ = true;
    ending_ = false;  // after shmem_global_exit(0) the steps begin anew
    kill_at_ = kNever;
  }
  begin_ending();
}

bool Supervisor::spares_helpers() const {
  return status_.value_or(0) == 0 && !forced_ && !helpers_are_due_;
}

void Supervisor::conclude(int status, const std::string& message) {
  if (status_) return;
  status_ = status;
  if (!message.empty()) message_ = line(message);
}

void Supervisor::wait(int other_fd) const {
  const Time now = Clock::now();
  // kill_at_ stays set once it has passed, as killing is repeated.
  const Time until = std::min({now + kTick, timeout_at_, pass_on_at_, grace_over_at_, ask_at_,
                               spared_until_, kill_at_ > now ? kill_at_ : kNever});
  const auto time = std::chrono::ceil<std::chrono::milliseconds>(std::max(until, now) - now);
  std::array<pollfd, 3> watched{{{.fd = signals_.fd(), .events = POLLIN, .revents = 0},
                                 {.fd = control_.socket_fd(), .events = POLLIN, .revents = 0},
                                 {.fd = other_fd, .events = POLLIN, .revents = 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(time.count()));
}

void Supervisor::handle_events() {
  control_.serve();
  std::vector<std::pair<int, int>> exits;
  for (bool more = true; more;) {
    int wait_status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
      if (const auto pe = running_.extract(pid)) exits.emplace_back(pe.mapped(), wait_status);
    }
    has_children_ = pid == 0;
    more = false;
    while (const std::optional<int> signal = signals_.take()) {
      if (*signal == SIGCHLD) {
        more = true;
      } else if (*signal == SIGTSTP) {
        on_suspend();
      } else if (*signal == SIGUSR1) {
        hang_reporter_.ask();
      } else {
        on_interrupt(*signal);
      }
    }
  }
  // Only now, so that a PE that died of the same Ctrl-C as we got is not reported as a failure.
  for (const auto& [pe, wait_status] : exits) on_exit(pe, wait_status);

  const std::optional<ControlBlock::Ending> ending = control_.ending();
  if (!ending) return;
  conclude(ending->status, "");
  if (ending_) return;
  spared_ = ending->pe;
  spared_until_ = Clock::now() + kTimeForExitHandlers;
  begin_ending();
}

void Supervisor::on_exit(int pe, int wait_status) {
  const bool killed = WIFSIGNALED(wait_status);
  const int status = killed ? kSignalled + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
  if (status == 0) {
    control_.mark_exited(pe);
    return;
  }
  // After a signal, PEs are expected to die, and the others keep their time to handle it.
  if (!interrupts_.empty()) return;
  const std::string how = killed ? " was killed by " + signal_name(WTERMSIG(wait_status))
                                 : " exited with status " + std::to_string(status);
  const Error failure =
      spawner_.start_failure().value_or(Error("PE " + std::to_string(pe) + how, status));
  if (control_.try_to_end(failure.status)) {
    conclude(failure.status, failure.what());
    begin_ending();
  }
}

void Supervisor::on_interrupt(int signal) {
  const Time now = Clock::now();
  forced_ = true;
  const auto [first, is_new] = interrupts_.emplace(signal, now);
  if (is_new) {
    conclude(kSignalled + signal, "the job was interrupted by " + signal_name(signal));
    to_pass_on_.push_back(signal);
    pass_on_at_ = now + kSameSignal;
    grace_over_at_ = std::min(grace_over_at_, now + kTimeForSignalHandlers);
  } else if (signal == SIGINT && now - first->second > kSameSignal) {
    force_ending();
    kill_at_ = now;
  }
}

void Supervisor::pass_on(int signal) {
  const ProcessTable table;
  // The terminal, or a kill of our whole group, has reached most of the job already.
  const bool group_has_it = keeper_.group_received(signal, table);
  for (const Process& process : members(table)) {
    if (!group_has_it || process.group != getpgrp()) kill(process.pid, signal);
  }
}

void Supervisor::on_suspend() {
  for (const Process& process : members(ProcessTable())) kill(process.pid, SIGTSTP);
  Signals::suspend();
  for (const Process& process : members(ProcessTable())) kill(process.pid, SIGCONT);
}

void Supervisor::on_time() {
  if (due(pass_on_at_)) {
    for (const int signal : std::exchange(to_pass_on_, {})) pass_on(signal);
  }
  if (timeout_ && due(timeout_at_)) {
    conclude(kTimedOut, timed_out_text(*timeout_));
    force_ending();
  }
  if (due(grace_over_at_)) force_ending();
  if (due(spared_until_)) spared_.reset();
  if (due(ask_at_)) ask_to_end();
  if (Clock::now() >= kill_at_) signal_all_but_spared(SIGKILL);
}

void Supervisor::begin_ending() {
  if (std::exchange(ending_, true)) return;
  ask_at_ = Clock::now() + kTimeToLeave;
  starvation_.emplace(control_.job());
}

// On a busy machine a PE may not yet have seen that the job is ending, and would lose its exit
// handlers to the signal.
void Supervisor::ask_to_end() {
  if (!forced_ && extra_ticks_++ < kMostExtraTicks && starvation_ && starvation_->any()) {
    ask_at_ = Clock::now() + kTick;
    return;
  }
  signal_all_but_spared(SYSTOLE_LAUNCH_END_SIGNAL);
  kill_at_ = std::min(kill_at_, Clock::now() + kTimeToFlush);
}

void Supervisor::force_ending() {
  forced_ = true;
  control_.try_to_end(status_.value_or(0));
  spared_.reset();
  begin_ending();
}

void Supervisor::signal_all_but_spared(int signal) {
  if (!has_children_) return;
  const ProcessTable table;
  std::set<pid_t> spared;
  for (const auto& [pid, pe] : running_) {
    if (pe != spared_) continue;
    for (const Process& process : table.family({pid})) spared.insert(process.pid);
  }
  // A PE's program may run under a wrapper, which is then the process that was started.
  std::set<pid_t> pes;
  for (const auto& [pid, pe] : running_) pes.insert({pid, control_.pid_of(pe)});
  for (const Process& process : members(table)) {
    if (spared.contains(process.pid) || (spares_helpers() && !pes.contains(process.pid))) continue;
    kill(process.pid, signal);
  }
}

std::vector<Process> Supervisor::members(const ProcessTable& table) const {
  std::vector<pid_t> pes;
  pes.reserve(running_.size());
  for (const auto& [pid, pe] : running_) pes.push_back(pid);
  return table.job(mark_, std::move(pes), keeper_.pid());
}

bool Supervisor::anybody_left() const {
  // A child need not be the job's: a shell gives us one in `oshrun ... > >(tee log)`.
  return !running_.empty() || (has_children_ && !members(ProcessTable()).empty());
}

void Supervisor::deliver_output() {
  handle_events();  // reaps any orphan that died during the last search
  const auto finish = [&](Forwarder& forwarder, const std::string& last_words) {
    forwarder.finish(last_words);
    std::string trouble;
    if (!await(forwarder)) {
      trouble = "the rest of the output was dropped, because its reader is not taking it";
    } else if (forwarder.error() != 0 && forwarder.error() != EPIPE) {
      trouble = std::string("cannot write the job's output: ") + std::strerror(forwarder.error());
    }
    if (trouble.empty()) return;
    message_ = line(trouble) + message_;
    if (status_.value_or(0) == 0) status_ = 1;
  };
  // Our message comes last, after all that the PEs had to say.
  if (!output_.shared()) finish(output_.out(), "");
  finish(output_.err(), message_);
}

bool Supervisor::await(const Forwarder& forwarder) {
  uint64_t written = forwarder.bytes_written();
  Time give_up_at = Clock::now() + kStalledReader;
  while (!forwarder.done()) {
    // A job that succeeded waits for its reader, as any command does. So does one that failed in
    // front of a user, who may have paused the terminal and wants to see why.
    const bool patient = !forced_ && (status_.value_or(0) == 0 || forwarder.to_terminal());
    if (!patient) forwarder.widen();
    const uint64_t before = std::exchange(written, forwarder.bytes_written());
    if (patient || (written != before && !forced_)) give_up_at = Clock::now() + kStalledReader;
    if (Clock::now() >= give_up_at) return false;
    wait(forwarder.done_fd());
    if (forwarder.done()) break;
    handle_events();
    on_time();
  }
  return true;
}

}  // namespace systole::oshrun
