#include "runtime/tools/oshrun/keeper.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <memory>
#include <set>
#include <thread>

namespace systole::oshrun {
namespace {

class Stack {
 public:
  void* top() { return memory_->end(); }

 private:
  struct alignas(64) Memory : std::array<char, size_t{256} * 1024> {};
  std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
};

struct Orders {
  const JobMark& mark;
  Clock::duration grace;
  Pipe lifeline;
  Stack for_witness;  // made by oshrun, which can report a lack of memory
};

// What oshrun may write to the lifeline. The first counts.
constexpr char kDismissed = 'd';
constexpr char kKillNow = 'k';

int witness_main(void* keeper) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  while (getppid() == *static_cast<const pid_t*>(keeper)) pause();
  return 0;
}

// A process may fork between the search and the signal, but not after the signal. So the job is
// gone once a search finds nobody new.
void kill_job(const JobMark& mark) {
  std::set<pid_t> killed;
  for (bool found = true; found;) {
    found = false;
    for (const Process& process : ProcessTable().job(mark, {}, getpid())) {
      if (!killed.insert(process.pid).second) continue;
      kill(process.pid, SIGKILL);
      found = true;
    }
  }
}

int keeper_main(void* argument) {
  Orders& orders = *static_cast<Orders*>(argument);
  orders.lifeline.write = Fd();
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // Whoever kills oshrun by name should miss the keeper.
  prctl(PR_SET_NAME, "systole-keeper");
  // If this job runs inside another, the outer keeper must not take this one for its own.
  orders.mark.put_on_self();

  pid_t self = getpid();
  const pid_t witness = clone(witness_main, orders.for_witness.top(), CLONE_VM | SIGCHLD, &self);
  setpgid(0, 0);

  char order = 0;
  if (read(orders.lifeline.read.get(), &order, 1) != 1) await_job(orders.mark, self, orders.grace);
  if (order != kDismissed) kill_job(orders.mark);
  if (witness > 0) {
    kill(witness, SIGKILL);
    waitpid(witness, nullptr, 0);
  }
  return 0;
}

}  // namespace

void await_job(const JobMark& mark, pid_t keeper, Clock::duration grace) {
  const Time deadline = Clock::now() + grace;
  while (Clock::now() < deadline && !ProcessTable().job(mark, {}, keeper).empty()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Keeper::Keeper(const JobMark& mark, Clock::duration grace) {
  Orders orders{.mark = mark, .grace = grace, .lifeline = Pipe::open()};
  Stack stack;
  // A child with no exit signal is hidden from a plain waitpid, which can therefore tell oshrun
  // that the job has left nobody behind.
  pid_ = checked(clone(keeper_main, stack.top(), 0, &orders), "start a process");
  lifeline_ = std::move(orders.lifeline.write);
}

Keeper::~Keeper() {
  order(kKillNow);
  kill(pid_, SIGCONT);  // in case it was stopped while still in our group
  waitpid(pid_, nullptr, __WALL);
}

void Keeper::dismiss() { order(kDismissed); }

void Keeper::order(char what) const {
  // This fails only if the keeper is gone, and then there is nobody to tell.
  [[maybe_unused]] const ssize_t written = write(lifeline_.get(), &what, 1);
}

bool Keeper::group_received(int signal, const ProcessTable& table) const {
  for (const Process& process : table.family({pid_})) {
    if (process.parent == pid_) return has_signal(process.pid, "ShdPnd", signal);
  }
  return false;
}

}  // namespace systole::oshrun
