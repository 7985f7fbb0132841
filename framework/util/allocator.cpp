#include "framework/util/allocator.hpp"

#include <algorithm>
#include <cstdint>

namespace systole {
namespace {

// So that rounding cannot overflow.
constexpr size_t kLargest = SIZE_MAX / 4;

}  // namespace

void Allocator::unlist(size_t offset) {
  free_by_size_.erase({free_.at(offset), offset});
  free_.erase(offset);
}

void Allocator::give(size_t offset, size_t bytes) {
  if (bytes == 0) return;
  if (const auto after = free_.find(offset + bytes); after != free_.end()) {
    bytes += after->second;
    unlist(after->first);
  }
  if (auto before = free_.lower_bound(offset); before != free_.begin()) {
    const auto [start, size] = *--before;
    if (start + size == offset) {
      unlist(start);
      offset = start;
      bytes += size;
    }
  }
  free_.emplace(offset, bytes);
  free_by_size_.emplace(bytes, offset);
}

void Allocator::take(size_t free_offset, size_t offset, size_t bytes) {
  const size_t free_end = free_offset + free_.at(free_offset);
  unlist(free_offset);
  give(free_offset, offset - free_offset);
  give(offset + bytes, free_end - offset - bytes);
  used_ += bytes;
  high_water_ = std::max(high_water_, offset + bytes);
}

std::optional<size_t> Allocator::allocate(size_t bytes, size_t alignment) {
  if (bytes > kLargest || alignment > kLargest) return std::nullopt;
  bytes = round_up(std::max<size_t>(bytes, 1), kGrain);

  const auto fits = [&](const std::pair<size_t, size_t>& range) {
    return round_up(range.second, alignment) + bytes <= range.second + range.first;
  };
  // Alignment leaves many small gaps that never fit, so after a few tries skip to one that must.
  auto range = free_by_size_.lower_bound({bytes, 0});
  const auto sure = free_by_size_.lower_bound({bytes + alignment, 0});
  for (int tries = 0; range != sure && !fits(*range); ++tries) {
    range = tries >= 8 && sure != free_by_size_.end() ? sure : std::next(range);
  }
  if (range == free_by_size_.end()) return std::nullopt;

  const size_t offset = round_up(range->second, alignment);
  take(range->second, offset, bytes);
  blocks_.emplace(offset, bytes);
  return offset;
}

std::optional<size_t> Allocator::size_of(size_t offset) const {
  const auto block = blocks_.find(offset);
  return block == blocks_.end() ? std::nullopt : std::optional(block->second);
}

void Allocator::free(size_t offset) {
  const size_t bytes = blocks_.at(offset);
  blocks_.erase(offset);
  used_ -= bytes;
  give(offset, bytes);
}

bool Allocator::resize(size_t offset, size_t bytes) {
  if (bytes > kLargest) return false;
  bytes = round_up(std::max<size_t>(bytes, 1), kGrain);
  size_t& size = blocks_.at(offset);
  if (bytes <= size) {
    used_ -= size - bytes;
    give(offset + bytes, size - bytes);
  } else {
    const auto after = free_.find(offset + size);
    if (after == free_.end() || after->second < bytes - size) return false;
    take(after->first, after->first, bytes - size);
  }
  size = bytes;
  return true;
}

}  // namespace systole
