// The collective calls that this PE has made on one team: a hash of them all, which modules carry
// in their messages, and the latest in full, so that a mismatch can be put into words.
#pragma once

#include <systole/mca/coll.h>

#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

namespace systole {

// A call, as far as the members of its team must agree on it.
struct CollectiveCall {
  using Words = std::array<uint64_t, 3>;

  static CollectiveCall of(const systole_coll_request_t& request, int team_size, bool on_device);

  std::string arguments() const { return describe != nullptr ? describe(*this) : ""; }

  const char* function = nullptr;
  Words words{};
  std::string (*describe)(const CollectiveCall&) = nullptr;  // null for a call without arguments
};

// One thread at a time adds to it, and any may read it.
class CallLog {
 public:
  // Equal calls in a row. Only their start changes the hash, so that a loop costs a comparison.
  struct Series {
    uint64_t first;      // the number of its first call, from 1
    uint64_t signature;  // of all calls up to that one
    uint64_t hash;       // of the call alone
    CollectiveCall call;
  };

  // Returns the signature.
  [[gnu::always_inline]] uint64_t add(const CollectiveCall& call) {
    const uint64_t number = count_.load(std::memory_order_relaxed) + 1;
    if (call.function != last_.function || call.words[0] != last_.words[0] ||
        call.words[1] != last_.words[1] || call.words[2] != last_.words[2]) [[unlikely]] {
      begin_series(call.function, call.words[0], call.words[1], call.words[2], call.describe);
    }
    count_.store(number, std::memory_order_release);  // a reader then finds the call's series
    return signature_;
  }

  uint64_t count() const { return count_.load(std::memory_order_acquire); }
  // Oldest first. The last may have begun after an earlier call of count().
  std::vector<Series> recent() const;

  bool is_shared = true;  // whether a thread may read while another adds

 private:
  static constexpr size_t kMostSeries = 64;

  struct Name {
    const char* function;
    uint64_t hash;
  };

  // With the call in pieces, so that `add` need not build it in memory.
  void begin_series(const char* function, uint64_t first_word, uint64_t second_word,
                    uint64_t third_word, std::string (*describe)(const CollectiveCall&));
  uint64_t hash_of_name(const char* function);

  CollectiveCall last_;
  uint64_t signature_ = 0;
  std::atomic<uint64_t> count_ = 0;

  uint64_t last_hash_ = 0;
  std::array<Name, 8> names_{};  // a cache
  size_t next_name_ = 0;
  mutable std::mutex mutex_;
  std::vector<Series> ring_;
  size_t n_series_ = 0;
};

// One name for the routines that may stand in for each other.
std::string_view family_of(std::string_view function);

std::string describe_request_call(const CollectiveCall& call);
uint64_t hash_of_counts(const size_t* counts, int team_size);

[[gnu::always_inline]] inline CollectiveCall CollectiveCall::of(
    const systole_coll_request_t& request, int team_size, bool on_device) {
  const uint64_t kind = request.op | (on_device ? 0x80U : 0U) | request.type << 8U |
                        request.reduction << 16U | static_cast<uint64_t>(request.root) << 32U;
  const uint64_t count = request.op == SYSTOLE_COLL_ALLGATHERV
                             ? hash_of_counts(request.dest_counts, team_size)
                             : request.count;
  return {request.function, {kind, count, request.element_size}, describe_request_call};
}

}  // namespace systole
