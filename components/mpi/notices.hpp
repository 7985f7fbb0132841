// Tells the PEs that the job is ending, or that some have left it. PE 0 hears of both and passes
// them on, so that one PE reports an error that many find, and no PE but it writes to all.
// Out-of-band gathers do without PE 0, which may be the one that does not answer.
#pragma once

#include <systole/mca/boot.h>

#include <atomic>
#include <functional>
#include <map>
#include <mutex>

#include "mailbox.hpp"
#include "session.hpp"

namespace mpi {

class Notices {
 public:
  // Collective, as is the destructor.
  explicit Notices(const Session& session) : session_(session), mailbox_(session.comm) {}

  // Reads what has come, from any thread.
  void poll();
  // The progress thread's duty.
  void attend();

  // Whether this PE is the first to end the job.
  bool end_job(int status);
  bool is_ending(int* status) const;
  // The last thing that a PE does. It may not return if the job is ending.
  void exit_with_job();

  void depart();
  bool any_departed();
  bool has_departed(int pe);

  // As in boot.h. Of the PEs that offer to chair, the lowest does.
  void call_roll(uint64_t topic);
  int chair(uint64_t topic);
  void answer(uint64_t topic, std::string_view text);
  long heard(uint64_t topic, int pe, char* text);

 private:
  enum Kind : uint64_t { kClaim, kVerdict, kDeparture, kDepartures, kRollCall, kAnswer };
  static constexpr int kNobody = -1;

  struct Roll {
    int chair = SYSTOLE_BOOT_NOBODY;
    Mailbox::Words own_answer;  // kAnswer, the topic, the text's size, the text
    int sent_to = kNobody;
    std::map<int, std::string> answers;
  };

  void with_roll(uint64_t topic, const std::function<void(Roll&)>& step);
  void send_answers();
  void read(const Mailbox::Letter& letter);
  void tell_all(const Mailbox::Words& words);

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
  std::map<uint64_t, Roll> rolls_;
  bool answers_due_ = false;
  std::atomic<bool> is_exiting_ = false;  // so other threads must leave MPI alone
  Clock::time_point next_tick_;
};

}  // namespace mpi
