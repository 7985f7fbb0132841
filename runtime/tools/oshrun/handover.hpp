// A job that another launcher runs. oshrun stays, so that signals and --timeout work as they do on
// one host, and so that a launcher that hangs is ended.
#pragma once

#include "runtime/tools/oshrun/keeper.hpp"
#include "runtime/tools/oshrun/launch.hpp"
#include "runtime/tools/oshrun/signals.hpp"
#include "runtime/tools/oshrun/silence.hpp"

namespace systole::oshrun {

class Handover {
 public:
  Handover(const Options& options, Launch launch);

  // Returns the exit status.
  int run();

 private:
  static constexpr Time kNever = Time::max();

  void start();
  void on_signal(int signal);
  // The first cause gives the status and the message.
  void end_job(int status, const std::string& message, int signal = 0);
  void on_time();
  void look_for_silence();
  bool has_started() const;
  void request_hang_report();
  int conclude(int wait_status);

  Launch launch_;
  std::optional<std::chrono::duration<double>> timeout_;
  Signals signals_;
  JobMark mark_;
  Keeper keeper_;
  SilenceWatch silence_;

  pid_t pid_ = 0;
  std::optional<Error> cause_;
  int signal_ = 0;
  Time timeout_at_ = kNever;
  Time look_at_ = kNever;
  Time started_at_;
  Time report_at_ = kNever;
  Time ask_at_ = kNever;
  Time kill_at_ = kNever;
};

}  // namespace systole::oshrun
