// Tells the PEs that the job is ending, or that some have left it. PE 0 hears of both and passes
// them on, so that one PE reports an error that many find, and no PE but it writes to all.
#pragma once

#include <atomic>

#include "session.hpp"

namespace mpi {

class Notices {
 public:
  // Collective, as is the destructor.
  explicit Notices(const Session& session);

  // Reads what has come, from any thread.
  void poll();

  // Whether this PE is the first to end the job.
  bool end_job(int status);
  bool is_ending(int* status) const;
  // The last thing that a PE does, if its job is ending.
  void exit_with_job();

  void depart();
  bool any_departed();
  bool has_departed(int pe);

 private:
  enum Kind : uint64_t { kClaim, kVerdict, kDeparture, kDepartures };
  static constexpr int kNobody = -1;

  void read(const Mailbox::Letter& letter);
  void tell_all(const Mailbox::Words& words);
  std::chrono::microseconds tick();

  const Session& session_;
  // Recursive and timed, because an error may end the job from anywhere.
  std::recursive_timed_mutex mutex_;
  Mailbox mailbox_;
  // Sequentially consistent: none of this is on a fast path.
  std::atomic<int> ender_ = kNobody;
  std::atomic<int> status_ = 0;
  std::atomic<bool> claimed_ = false;
  std::optional<Clock::time_point> ending_since_;
  Mailbox::Words departed_;  // kDepartures, then a bit for each PE; empty until one departs
  bool has_news_ = false;
  Clock::time_point next_bulletin_;
  std::optional<Ticker> ticker_;
};

}  // namespace mpi
