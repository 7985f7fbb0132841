// The transfers of a list that go one way between two PEs of a host, each in a single copy.
//
// Both ends start their items in the same order, so the items form one stream of bytes, and a few
// counters say how far each end has started it, and how far it has been copied. An end that can
// reach both buffers claims the next part of the stream and copies it, with no help from the other.
#pragma once

#include <systole/layout.h>

#include <array>
#include <chrono>
#include <vector>

#include "../common.hpp"

namespace basic {

// What the two ends share. Positions count on from run to run.
struct alignas(kLinePair) StreamState {
  static constexpr uint64_t kIdle = UINT64_MAX;

  std::array<std::atomic<uint64_t>, 2> started{};  // by end
  std::atomic<uint64_t> claimed = 0;
  std::array<std::atomic<uint64_t>, 2> copying_from{kIdle, kIdle};
};

class ItemStream {
 public:
  enum End { kSender, kReceiver };
  enum Role {
    kWatches,  // it cannot reach the other buffer
    kCopies,
    kHelps  // it copies too, but leaves small parts to the other end if that is at hand
  };

  struct Buffer {
    char* address;
    systole_layout_t layout;
    const size_t* offsets = nullptr;
  };

  // Of the two streams between a pair of PEs, one `goes_up`.
  ItemStream(StreamState& state, End end, Role role, int peer, bool goes_up)
      : state_(&state), end_(end), role_(role), peer_(peer), goes_up_(goes_up) {}

  void add(size_t item, const Buffer& dest, const Buffer& source);

  // Starts the next item. The other end learns of it with `announce`.
  void start();
  void announce();

  Role role() const { return role_; }
  bool in_flight() const { return finished_ != started_; }

  // Copies one part, if it should. Whether it did.
  bool copy();
  // Appends the items that have become complete. Whether more of the stream has been copied.
  bool collect(std::vector<size_t>& complete);

 private:
  using Clock = std::chrono::steady_clock;

  struct Piece {
    size_t item;
    uint64_t end;  // in the stream of one run
    Buffer dest, source;
    // The next piece lies in the same cache lines, so one pass over them had better copy both.
    bool has_twin;
  };

  uint64_t start_of(size_t piece) const {
    return base_ + (piece == 0 ? 0 : pieces_[piece - 1].end);
  }
  bool should_help(uint64_t claimed, uint64_t unclaimed);
  void copy_range(uint64_t from, uint64_t to);
  template <class Copy>
  void copy_part(const Piece& piece, size_t position, size_t bytes, const Copy& copy) const;

  StreamState* state_;
  End end_;
  Role role_;
  int peer_;
  bool goes_up_;
  std::vector<Piece> pieces_;

  uint64_t base_ = 0;  // where this run begins
  size_t started_ = 0;
  size_t finished_ = 0;
  size_t last_copied_ = 0;
  uint64_t announced_ = 0;
  uint64_t copied_ = 0;

  // The part that this end has left to the other, and since when.
  uint64_t left_at_ = StreamState::kIdle;
  Clock::time_point left_since_;
};

}  // namespace basic
