// Texts of any length between the runtimes of two PEs. Nothing here blocks, so a wait can use it.
#pragma once

#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "framework/channel/debug_channel.hpp"

namespace systole {

// Any thread may call any member. It must outlive the channel modules, which may hold its receives.
class DebugMessages {
 public:
  // Subjects. A team's id is one too, as is kFirstVote plus a number of 33 bits.
  static constexpr uint64_t kCalls = 1;
  static constexpr uint64_t kCallsRead = 2;
  static constexpr uint64_t kStillness = 3;
  static constexpr uint64_t kFirstVote = 4;

  explicit DebugMessages(DebugChannel channel) : channel_(std::move(channel)) {}

  void send(int pe, uint64_t subject, std::string text);
  // The oldest from that PE on that subject, if it has come.
  std::optional<std::string> take(int pe, uint64_t subject);

 private:
  // The text, unless it is empty, follows its size in a packet with a tag of its own.
  struct Message {
    uint64_t size = 0;
    std::string text;
    DebugChannel::Packet head{};
    DebugChannel::Packet body{.done = 1};
  };

  const DebugChannel channel_;
  std::mutex mutex_;
  std::list<Message> outgoing_;
  std::map<std::pair<int, uint64_t>, Message> incoming_;
};

// A barrier over messages, in dissemination's pattern, which also tells whether any PE said yes.
class OrAllreduce {
 public:
  OrAllreduce(DebugMessages& messages, const systole_boot_module_t& boot, uint64_t number,
              bool yes);

  // Whether every PE has voted.
  bool advance();
  bool any_yes() const { return yes_; }

 private:
  void tell();

  DebugMessages& messages_;
  const int64_t pe_;
  const int64_t n_pes_;
  const uint64_t subject_;
  int64_t distance_ = 1;
  bool yes_;
};

}  // namespace systole
