#include "stream.hpp"

#include <systole/mca/support/sched/layout.hpp>

namespace basic {
namespace {

// A claim costs a cache line's trip, so parts are large at first. They shrink towards the end, so
// that two PEs finish together.
constexpr uint64_t kSmallestPart = 32 << 10;
constexpr uint64_t kLargestPart = 1 << 20;
// The receiver is the better one to copy: the data then ends up in its cache.
constexpr std::chrono::microseconds kReceiversTurn(2);

uint64_t part_of(uint64_t unclaimed) {
  return unclaimed < 2 * kSmallestPart
             ? unclaimed
             : std::clamp(unclaimed / 4 / kLinePair * kLinePair, kSmallestPart, kLargestPart);
}

constexpr ptrdiff_t kLine = 64;
constexpr size_t kSmallestTurned = 256;

// As the two faces of a grid across its last dimension do: the end of one row lies beside the start
// of the next.
bool share_lines(const ItemStream::Buffer& a, const ItemStream::Buffer& b) {
  if (a.layout.bytes >= kLine / 2 || layout::is_contiguous(a.layout) || a.offsets != nullptr ||
      b.offsets != nullptr || std::memcmp(&a.layout, &b.layout, sizeof a.layout) != 0) {
    return false;
  }
  return std::abs(b.address - a.address) <= std::abs(a.layout.pitch[0]);
}

// Copies each block, and with it the one at these distances.
struct CopyTwice {
  template <size_t kBytes>
  void each(char* dest, const char* source, const systole_rma_blocks_t& blocks) const {
    const auto [bytes, count, dest_pitch, source_pitch] = blocks;
    const auto [dest_twin, source_twin] = *this;  // in registers: the stores could alias them
    for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(count); ++i) {
      char* to = dest + i * dest_pitch;
      const char* from = source + i * source_pitch;
      std::memmove(to, from, kBytes != 0 ? kBytes : bytes);
      std::memmove(to + dest_twin, from + source_twin, kBytes != 0 ? kBytes : bytes);
    }
  }
  void operator()(char* dest, const char* source, const systole_rma_blocks_t& blocks) const {
    switch (blocks.bytes) {
      case 4: each<4>(dest, source, blocks); break;
      case 8: each<8>(dest, source, blocks); break;
      case 16: each<16>(dest, source, blocks); break;
      default: each<0>(dest, source, blocks);
    }
  }

  ptrdiff_t to_dest, to_source;
};

}  // namespace

void ItemStream::add(size_t item, const Buffer& dest, const Buffer& source) {
  // An empty item takes a place too, so that it waits for its match like any other.
  const size_t length = std::max<size_t>(systole_layout_size(&dest.layout), 1);
  if (!pieces_.empty() && role_ != kWatches && 2 * length <= kLargestPart) {
    Piece& last = pieces_.back();
    last.has_twin = share_lines(last.dest, dest) && share_lines(last.source, source);
  }
  pieces_.push_back({item, start_of(pieces_.size()) + length, dest, source, false});
}

void ItemStream::start() {
  if (started_ == pieces_.size()) {
    base_ = start_of(started_);
    started_ = finished_ = last_copied_ = 0;
  }
  ++started_;
}

void ItemStream::announce() {
  if (announced_ == start_of(started_)) return;
  announced_ = start_of(started_);
  // Release: the other end may now use this one's buffers.
  state_->started[end_].store(announced_, std::memory_order_release);
  if (any_asleep()) services->wake(peer_);
}

bool ItemStream::should_help(uint64_t claimed, uint64_t unclaimed) {
  if (unclaimed >= 2 * kSmallestPart || services->job->crowded != 0) return true;
  const Clock::time_point now = Clock::now();
  if (left_at_ != claimed) {
    left_at_ = claimed;
    left_since_ = now;
  }
  return now - left_since_ >= kReceiversTurn;
}

bool ItemStream::copy() {
  // Acquire: pairs with announce.
  const uint64_t ready =
      std::min(announced_, state_->started[1 - end_].load(std::memory_order_acquire));
  // Relaxed: the exchange below confirms it.
  uint64_t from = state_->claimed.load(std::memory_order_relaxed);
  if (from >= ready || (role_ == kHelps && !should_help(from, ready - from))) return false;

  while (start_of(last_copied_ + 1) <= from) ++last_copied_;
  const bool twins = pieces_[last_copied_].has_twin && from == start_of(last_copied_) &&
                     start_of(last_copied_ + 2) <= ready;
  const uint64_t to = twins ? start_of(last_copied_ + 2) : from + part_of(ready - from);
  std::atomic<uint64_t>& mark = state_->copying_from[end_];
  // Release, all three: whoever sees the claim sees the mark, and whoever sees the mark move on
  // sees the data, or may overwrite its source.
  mark.store(from, std::memory_order_release);
  const bool won = state_->claimed.compare_exchange_strong(from, to, std::memory_order_release,
                                                           std::memory_order_relaxed);
  if (won) copy_range(from, to);
  mark.store(StreamState::kIdle, std::memory_order_release);
  if (any_asleep()) services->wake(peer_);
  return won;
}

// Where two PEs trade faces, each reads lines next to those that the other writes. In step they
// would fight over every one, so one of them begins in the middle.
template <class Copy>
void ItemStream::copy_part(const Piece& piece, size_t position, size_t bytes,
                           const Copy& copy) const {
  const auto pass = [&](size_t from, size_t to) {
    layout::for_each_stretch(
        {piece.dest.address, piece.dest.layout, piece.dest.offsets, position + from},
        {piece.source.address, piece.source.layout, piece.source.offsets, position + from},
        to - from, copy);
  };
  const size_t run = piece.dest.layout.bytes;
  const bool turns =
      goes_up_ && bytes >= kSmallestTurned && !layout::is_contiguous(piece.dest.layout);
  const size_t middle = turns ? bytes / run / 2 * run : 0;
  pass(middle, bytes);
  if (middle != 0) pass(0, middle);
}

void ItemStream::copy_range(uint64_t from, uint64_t to) {
  while (from != to) {
    while (start_of(last_copied_ + 1) <= from) ++last_copied_;
    const Piece& piece = pieces_[last_copied_];
    const auto& [item, end, dest, source, has_twin] = piece;
    const uint64_t position = from - start_of(last_copied_);
    if (has_twin && position == 0 && start_of(last_copied_ + 2) <= to) {
      const Piece& twin = pieces_[last_copied_ + 1];
      copy_part(piece, 0, systole_layout_size(&dest.layout),
                CopyTwice{twin.dest.address - dest.address, twin.source.address - source.address});
      from = start_of(last_copied_ + 2);
      continue;
    }
    const uint64_t bytes = std::min(to, base_ + end) - from;
    if (dest.layout.bytes != 0) copy_part(piece, position, bytes, copy_blocks);
    from += bytes;
  }
}

bool ItemStream::collect(std::vector<size_t>& complete) {
  // Acquire, and in this order: pairs with the three stores in copy.
  const uint64_t claimed = state_->claimed.load(std::memory_order_acquire);
  const uint64_t copied =
      std::min(claimed, state_->copying_from[1 - end_].load(std::memory_order_acquire));
  // A mark whose claim is about to fail can lie behind what is known already.
  if (copied <= copied_) return false;
  copied_ = copied;
  for (; in_flight() && start_of(finished_ + 1) <= copied; ++finished_) {
    complete.push_back(pieces_[finished_].item);
  }
  return true;
}

}  // namespace basic
