// The collective calls that this PE has made on one team: a hash of them all, which modules carry
// in their messages, and the latest in full, so that a mismatch can be put into words.
#pragma once

#include <systole/mca/coll.h>

#include <array>
#include <atomic>
#include <bit>
#include <memory>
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

inline uint64_t stirred(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 32U;
}

// One thread at a time adds to it, and any may read it.
class CallLog {
 public:
  // Equal calls in a row. Only their start changes the signature, so a loop fills one slot.
  struct Series {
    uint64_t first;      // the number of its first call, from 1
    uint64_t signature;  // of all calls up to that one
    uint64_t hash;       // of the call alone
    CollectiveCall call;
  };

  // Returns the signature.
  [[gnu::always_inline]] uint64_t add(const CollectiveCall& call) {
    const uint64_t number = count_.load(std::memory_order_relaxed) + 1;
    if (call.function != name_.function) [[unlikely]]
      look_up(call.function);
    // Independent products, as this delays the call's first message.
    const uint64_t hash = name_.hash + call.words[0] * 0xd1342543de82ef95 +
                          call.words[1] * 0xda942042e4dd58b5 + call.words[2] * 0xf1357aea2e62a9c5;
    if (hash != last_hash_) begin_series(number, hash, call);
    count_.store(number, std::memory_order_release);  // a reader then finds the call's series
    return signature_;
  }

  uint64_t signature() const { return signature_; }  // for the thread that adds
  uint64_t count() const { return count_.load(std::memory_order_acquire); }
  // Oldest first. The last may have begun after an earlier call of count().
  std::vector<Series> recent() const;

 private:
  static constexpr size_t kSlots = 64;

  struct Name {
    const char* function;
    uint64_t hash;
  };
  using Slot = std::array<std::atomic<uint64_t>, sizeof(Series) / sizeof(uint64_t)>;

  void look_up(const char* function);

  [[gnu::always_inline]] void begin_series(uint64_t first, uint64_t hash,
                                           const CollectiveCall& call) {
    last_hash_ = hash;
    signature_ = stirred(signature_ + first, hash);
    const uint64_t index = n_series_.load(std::memory_order_relaxed);
    const auto words = std::bit_cast<std::array<uint64_t, std::tuple_size_v<Slot>>>(
        Series{first, signature_, hash, call});
    // Release: a reader that sees a new word also sees, by n_series_, that the slot is in use.
#pragma GCC unroll 8
    for (size_t i = 0; i < words.size(); ++i)
      (*ring_)[index % kSlots][i].store(words[i], std::memory_order_release);
    n_series_.store(index + 1, std::memory_order_release);
  }

  Name name_{};  // of the last call
  uint64_t last_hash_ = 0;
  uint64_t signature_ = 0;
  std::atomic<uint64_t> count_ = 0;
  std::atomic<uint64_t> n_series_ = 0;
  std::unique_ptr<std::array<Slot, kSlots>> ring_;  // from the first call on

  std::array<Name, 8> names_{};  // a cache
  size_t next_name_ = 0;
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
  const uint64_t element_size = request.op == SYSTOLE_COLL_BARRIER ? 0 : request.element_size;
  return {request.function, {kind, count, element_size}, describe_request_call};
}

}  // namespace systole
