// base_check: the members of a team must make the same collective calls, in the same order.
//
// Each sends its call to rank 0, which compares them and answers. A call is held back until then,
// so one that differs never touches data. Nothing but `wait` blocks, and progress does the rest.
#pragma once

#include <list>
#include <mutex>

#include "framework/channel/debug_channel.hpp"
#include "framework/coll/router.hpp"

namespace systole {

class CallCheck {
 public:
  CallCheck(const DebugChannel& channel, const Router& router)
      : channel_(channel), router_(router) {}

  // These return when the call may go ahead.
  void agree(const char* function, const std::string& arguments);
  void agree(const systole_coll_request_t& request);
  // Calls `dispatch` when it may, perhaps later and from another thread.
  void agree(const systole_coll_request_t& request, std::function<void()> dispatch);
  // For a call that does not wait for the others.
  void announce(const char* function);
  // For a call that is not collective with these arguments, which may explain the next mismatch.
  void skip(const char* function, const std::string& arguments);

  // Whether anything moved.
  bool advance();
  // Until no call is unchecked.
  void drain();

  // Sequentially consistent, as are all atomics here: checking is not a fast path.
  bool holds_back() const { return n_held_ != 0; }
  bool awaits(int pe);
  Description describe();

 private:
  struct Signature {
    uint64_t hash;
    std::array<char, 504> text;
  };

  struct Call {
    const char* function;
    std::string arguments;
    uint64_t number = 0;
    bool is_held = false;
    std::function<void()> dispatch;
    enum { kSignatures, kCounts, kVerdicts } stage = kSignatures;
    std::vector<Signature> signatures;        // by rank; elsewhere than on rank 0, only the own
    std::vector<std::vector<size_t>> counts;  // likewise, of an alltoallv: sent, then expected
    std::list<DebugChannel::Packet> packets;
  };

  Call call_of(const systole_coll_request_t& request) const;
  void submit(Call call, const systole_coll_request_t* request = nullptr);
  void wait(const char* function, const std::atomic<size_t>& count);
  DebugChannel::Packet& packet(Call& call, int rank, uint64_t tag, void* buffer,
                               size_t bytes) const;
  void judge(Call& call) const;
  void compare_signatures(const Call& call) const;
  void compare_counts(const Call& call) const;

  const DebugChannel& channel_;
  const Router& router_;
  std::mutex mutex_;
  std::list<Call> calls_;
  uint64_t n_submitted_ = 0;
  std::string skipped_;
  std::atomic<size_t> n_unchecked_ = 0;
  std::atomic<size_t> n_held_ = 0;
};

}  // namespace systole
