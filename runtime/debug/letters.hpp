// Texts of any length between the runtimes of two PEs. Nothing here blocks, so a wait can use it.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/debug/courier.hpp"

namespace systole {

// Any thread may call any member. It must outlive the channel modules, which may hold its receives.
class Letters {
 public:
  // Subjects. A team's id is one too, as is kFirstVote plus a number of 33 bits.
  static constexpr uint64_t kCalls = 1;
  static constexpr uint64_t kCallsRead = 2;
  static constexpr uint64_t kStillness = 3;
  static constexpr uint64_t kFirstVote = 4;

  explicit Letters(Courier courier) : courier_(std::move(courier)) {}

  void send(int pe, uint64_t subject, std::string text);
  // The oldest from that PE on that subject, if it has come.
  std::optional<std::string> take(int pe, uint64_t subject);

 private:
  // The text, unless it is empty, follows its size in a packet with a tag of its own.
  struct Letter {
    uint64_t size = 0;
    std::string text;
    Courier::Packet head{};
    Courier::Packet body{.done = 1};
  };

  const Courier courier_;
  std::mutex mutex_;
  std::list<Letter> outgoing_;
  std::map<std::pair<int, uint64_t>, Letter> incoming_;
};

// A barrier over letters, in dissemination's pattern, which also tells whether any PE said yes.
class Vote {
 public:
  Vote(Letters& letters, const systole_mca_job_t& job, uint64_t number, bool yes);

  // Whether every PE has voted.
  bool advance();
  bool any_yes() const { return yes_; }

 private:
  void tell();

  Letters& letters_;
  const int64_t pe_;
  const int64_t n_pes_;
  const uint64_t subject_;
  int64_t distance_ = 1;
  bool yes_;
};

}  // namespace systole
