// Two idle processes that do for a job what oshrun cannot do itself.
//
// The keeper, a child of oshrun in a process group of its own, kills what is left of the job if
// oshrun dies. The witness, a child of the keeper, stays in oshrun's group with all signals
// blocked: its pending signals are those that were sent to the group rather than to oshrun alone.
#pragma once

#include "runtime/tools/oshrun/posix.hpp"
#include "runtime/tools/oshrun/processes.hpp"

namespace systole::oshrun {

// Waits until the job has no process left, for `grace` at most.
void await_job(const JobMark& mark, pid_t keeper, Clock::duration grace);

class Keeper {
 public:
  // Must be made before any thread. If oshrun dies, the job has `grace` to go by itself.
  explicit Keeper(const JobMark& mark, Clock::duration grace = {});
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  // Kills the job, unless dismiss() was called.
  ~Keeper();

  pid_t pid() const { return pid_; }

  // Says that no process of the job is left.
  void dismiss();

  bool group_received(int signal, const ProcessTable& table) const;

 private:
  void order(char what) const;

  Fd lifeline_;
  pid_t pid_;
};

}  // namespace systole::oshrun
