// Ending a job early, with one message, the right status and everyone's output.
//
// A PE claims the ending from the lowest PE that answers, which tells all whose claim counts. The
// others flush their output and tell that winner, who then has the launcher end them. Slurm would
// use SIGKILL and report 137. So there the others exit with 0, and the winner last with the status.
#pragma once

#include <systole/mca/boot.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>

#include "framework/boot/departures.hpp"

namespace systole::control {

using Lock = std::unique_lock<std::mutex>;

// All but `status` need the lock, and those that take it give it up for a while.
class Ending {
 public:
  // `news` is notified after each letter.
  Ending(Post& post, const systole_boot_module_t& launcher, const Departures& departures,
         std::condition_variable& news)
      : post_(post), launcher_(launcher), departures_(departures), news_(news) {}

  // Whether this PE's status counts.
  bool claim(Lock& lock, int status);
  // The last thing that a PE does, with its output flushed. Only the winner returns.
  void finish(Lock& lock);

  void read(const Letter& letter);
  // Now and then, for a PE that is computing, or stuck in an exit handler.
  void attend(Lock& lock);

  // Sequentially consistent: on no fast path.
  std::optional<int> status() const {
    const int status = status_;
    return status >= 0 ? std::optional(status) : std::nullopt;
  }
  int winner() const { return winner_; }

  bool is_connected = false;  // letters can reach the other PEs

 private:
  bool await_all(Lock& lock, const std::set<int>& pes);
  void end_job(Lock& lock);
  void report_flushed();

  Post& post_;
  const systole_boot_module_t& launcher_;
  const Departures& departures_;
  std::condition_variable& news_;

  std::atomic<int> status_ = -1;
  int winner_ = SYSTOLE_BOOT_NOBODY;
  Clock::time_point since_;
  bool has_claimed_ = false;
  bool has_flushed_ = false;
  bool is_finishing_ = false;
  bool may_go_ = false;
  std::optional<Clock::time_point> goes_at_;  // at the latest
  std::set<int> flushed_;
  std::set<int> gone_;
};

}  // namespace systole::control
