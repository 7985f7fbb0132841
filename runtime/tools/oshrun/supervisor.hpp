// A job from its start to its exit status.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/tools/oshrun/control.hpp"
#include "runtime/tools/oshrun/hang_reporter.hpp"
#include "runtime/tools/oshrun/keeper.hpp"
#include "runtime/tools/oshrun/spawn.hpp"
#include "runtime/tools/oshrun/starvation.hpp"

namespace systole::oshrun {

class Supervisor {
 public:
  // There is a PE for each place.
  Supervisor(const Options& options, const std::vector<Cpus>& places);

  // Returns the exit status, once no process of the job is left.
  int run();

 private:
  static constexpr Time kNever = Time::max();

  // The first cause of the job's end gives the status and the message.
  void conclude(int status, const std::string& message);

  void wait(int other_fd = -1) const;
  void handle_events();
  void on_exit(int pe, int wait_status);
  void on_interrupt(int signal);
  void on_suspend();
  void on_time();
  void pass_on(int signal);

  // What the PEs have left running may finish its work, if the job has succeeded.
  void look_after_helpers();
  bool spares_helpers() const;
  void begin_ending();
  void ask_to_end();
  // Ends the job from outside, so that no PE is spared.
  void force_ending();
  void signal_all_but_spared(int signal);
  std::vector<Process> members(const ProcessTable& table) const;
  bool anybody_left() const;

  void deliver_output();
  // Returns false if it gave up on the reader.
  bool await(const Forwarder& forwarder);

  int n_pes_;
  std::optional<std::chrono::duration<double>> timeout_;
  Signals signals_;
  ControlBlock control_;
  JobMark mark_;
  Spawner spawner_;
  Keeper keeper_;
  Output output_;
  HangReporter hang_reporter_{control_};

  std::map<pid_t, int> running_;
  bool has_children_ = false;
  std::optional<int> status_;
  std::string message_;
  bool ending_ = false;
  bool forced_ = false;             // by a signal or the timeout
  std::map<int, Time> interrupts_;  // when each signal first came
  std::vector<int> to_pass_on_;
  std::optional<int> spared_;
  std::optional<Starvation> starvation_;  // since the job began to end
  int extra_ticks_ = 0;
  bool helpers_are_due_ = false;

  Time timeout_at_ = kNever;
  Time pass_on_at_ = kNever;
  Time grace_over_at_ = kNever;
  Time ask_at_ = kNever;
  Time kill_at_ = kNever;
  Time spared_until_ = kNever;
  Time end_helpers_at_ = kNever;
};

}  // namespace systole::oshrun
