#include "runtime/tools/oshrun/handover.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <systole/mca/support/silence.hpp>

#include "runtime/tools/oshrun/program.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeForLauncher = 5s;
// They may still be removing their files when the launcher exits.
constexpr auto kTimeForDaemons = 3s;
// The PEs notice a silent host too, and their message says more.
constexpr auto kTimeForPes = 2s;
// SIGUSR1 ends a job whose daemons have not all started, kills a PE in the instant after its exec,
// and gets no hang report before shmem_init. We cannot see other hosts, and can only give them
// time.
constexpr auto kLeastTimeToStart = 2s;
constexpr auto kMostTimeToStart = 10s;

bool is_pe_that_answers(const Process& process) {
  const std::string maps = read_file("/proc/" + std::to_string(process.pid) + "/maps").value_or("");
  return maps.find("/libsystole.so") != std::string::npos &&
         has_signal(process.pid, "SigCgt", SIGUSR1);
}

}  // namespace

Handover::Handover(const Options& options, Launch launch)
    : launch_(std::move(launch)),
      timeout_(options.timeout),
      mark_("handed over by " + std::to_string(getpid())),
      keeper_(mark_, kTimeForLauncher),
      silence_(support::longest_silence(launch_.peer_timeout) * 9 / 8 + kTimeForPes) {}

void Handover::start() {
  for (const auto& [name, value] : launch_.variables) set_variable(name, value);
  const std::vector<char*> argv = argv_of(launch_.command);
  const pid_t oshrun = getpid();
  pid_ = checked(fork(), "start a process");
  if (pid_ > 0) return;
  mark_.put_on_self();
  // Not SIGKILL: only the launcher can remove its files and the PEs' from /tmp and /dev/shm.
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != oshrun) raise(SIGKILL);
  signals_.restore();
  execvp(argv[0], argv.data());
  const Error error = cannot_run(launch_.command[0], errno);
  std::fprintf(stderr, "oshrun: %s\n", error.what());
  _exit(error.status);
}

int Handover::run() {
  if (timeout_) timeout_at_ = Clock::now() + std::chrono::ceil<Clock::duration>(*timeout_);
  start();
  started_at_ = Clock::now();
  if (launch_.peer_timeout != 0s) look_at_ = Clock::now();
  for (;;) {
    const Time now = Clock::now();
    const Time until =
        std::max(now, std::min({now + 1h, timeout_at_, look_at_, report_at_, ask_at_, kill_at_}));
    pollfd watched{.fd = signals_.fd(), .events = POLLIN, .revents = 0};
    poll(&watched, 1,
         static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(until - now).count()));
    while (const std::optional<int> signal = signals_.take()) on_signal(*signal);
    if (int status = 0; waitpid(pid_, &status, WNOHANG) == pid_) return conclude(status);
    on_time();
  }
}

void Handover::on_signal(int signal) {
  if (signal == SIGTSTP) {
    kill(pid_, SIGTSTP);
    Signals::suspend();
    kill(pid_, SIGCONT);
  } else if (signal == SIGUSR1) {
    report_at_ = std::min(report_at_, Clock::now());
  } else if (signal == SIGINT && signal_ == SIGINT && ask_at_ == kNever) {
    kill_at_ = Clock::now();
  } else if (signal != SIGCHLD) {
    end_job(kSignalled + signal, "the job was interrupted by " + signal_name(signal), signal);
  }
}

void Handover::end_job(int status, const std::string& message, int signal) {
  if (cause_) return;
  cause_.emplace(message, status);
  signal_ = signal;
  ask_at_ = Clock::now() + kSameSignal;
  kill_at_ = ask_at_ + kTimeForLauncher;
}

void Handover::look_for_silence() {
  const std::optional<std::string> address = silence_.look(pid_);
  if (!address) {
    look_at_ = Clock::now() + std::clamp<Clock::duration>(launch_.peer_timeout / 30, 250ms, 10s);
    return;
  }
  end_job(1, "the host at " + *address + " has not answered the launcher for over " +
                 std::to_string(launch_.peer_timeout.count()) + " s (base_peer_timeout)");
  // The launcher would wait for that host. Its daemons end their PEs when it is gone.
  kill_at_ = std::min(kill_at_, Clock::now() + 1s);
}

bool Handover::has_started() const {
  const Clock::duration age = Clock::now() - started_at_;
  if (age < kLeastTimeToStart) return false;
  return age >= kMostTimeToStart ||
         std::ranges::any_of(ProcessTable().job(mark_, {pid_}, keeper_.pid()), is_pe_that_answers);
}

// The PEs make the report. A launcher that has only just started would die of the signal.
void Handover::request_hang_report() {
  if (has_started() &&
      (has_signal(pid_, "SigCgt", SIGUSR1) || has_signal(pid_, "SigBlk", SIGUSR1))) {
    kill(pid_, SIGUSR1);
  } else {
    report_at_ = Clock::now() + 100ms;
  }
}

void Handover::on_time() {
  if (due(report_at_)) request_hang_report();
  if (due(look_at_)) look_for_silence();
  if (timeout_ && due(timeout_at_)) end_job(kTimedOut, timed_out_text(*timeout_));
  if (due(ask_at_)) {
    // A second signal makes mpirun quit without cleaning up. To srun, one SIGINT is only a
    // question.
    const bool knows = signal_ != 0 && keeper_.group_received(signal_, ProcessTable()) &&
                       (launch_.kind != Launcher::Kind::srun || signal_ != SIGINT);
    if (!knows) kill(pid_, SIGTERM);
  }
  if (due(kill_at_)) kill(pid_, SIGKILL);
}

// The keeper then kills whatever the launcher has left on this host.
int Handover::conclude(int wait_status) {
  const bool succeeded = wait_status == 0 && !cause_;
  if (WIFEXITED(wait_status))
    await_job(mark_, keeper_.pid(), succeeded ? kTimeForHelpers : kTimeForDaemons);
  if (succeeded) {
    const std::vector<Process> left = ProcessTable().job(mark_, {}, keeper_.pid());
    if (!left.empty()) std::fprintf(stderr, "oshrun: %s\n", ended_helpers_text(left).c_str());
  }
  if (!cause_ && WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    cause_.emplace(launch_.command[0] + " was killed by " + signal_name(signal),
                   kSignalled + signal);
  }
  if (!cause_) return WEXITSTATUS(wait_status);
  std::fprintf(stderr, "oshrun: %s\n", cause_->what());
  return cause_->status;
}

}  // namespace systole::oshrun
