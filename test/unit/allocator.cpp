#include "framework/util/allocator.hpp"

#include <algorithm>
#include <utility>

#include "catch.hpp"

using systole::Allocator;
using systole::round_up;

namespace {

// Knows only the live blocks, so its gaps are coalesced by construction.
struct HeapModel {
  static constexpr size_t kSize = 1 << 16;

  // The end of the gap that starts at an offset, or of the room for the block that starts there.
  size_t next_start(size_t offset) const {
    const auto next = blocks.upper_bound(offset);
    return next == blocks.end() ? kSize : next->first;
  }
  bool is_free(size_t offset, size_t bytes) const {
    const auto after = blocks.upper_bound(offset);
    if (after != blocks.begin() && std::prev(after)->first + std::prev(after)->second > offset)
      return false;
    return offset + bytes <= next_start(offset);
  }
  bool has_room(size_t bytes, size_t alignment) const {
    return is_free(0, bytes) || std::ranges::any_of(blocks, [&](const auto& block) {
             return is_free(round_up(block.first + block.second, alignment), bytes);
           });
  }

  std::map<size_t, size_t> blocks;  // offset to size
};

}  // namespace

TEST_CASE("the_allocator_agrees_with_a_list_of_live_blocks") {
  for_seeds(8, [](Random& random) {
    Allocator allocator(HeapModel::kSize);
    HeapModel model;
    size_t used = 0;
    size_t high_water = 0;
    int refusals = 0;
    for (int step = 0; step < 1500; ++step) {
      const size_t asked = random.size(14);
      const size_t bytes = round_up(std::max<size_t>(asked, 1), Allocator::kGrain);
      auto block = model.blocks.lower_bound(random.below(HeapModel::kSize));
      if (block != model.blocks.end() && random.one_in(3)) {
        allocator.free(block->first);
        REQUIRE(!allocator.size_of(block->first));
        used -= block->second;
        model.blocks.erase(block);
        continue;
      }
      if (block != model.blocks.end() && random.one_in(2)) {
        const bool fits = block->first + bytes <= model.next_start(block->first);
        REQUIRE(allocator.resize(block->first, asked) == fits);
        if (fits) used += bytes - std::exchange(block->second, bytes);
      } else {
        const size_t alignment = size_t{1} << random.below(12);
        const size_t offset = allocator.allocate(asked, alignment).value_or(SIZE_MAX);
        if (offset == SIZE_MAX) {
          REQUIRE(!model.has_room(bytes, alignment));
          ++refusals;
          continue;
        }
        REQUIRE(offset % std::max(alignment, Allocator::kGrain) == 0);
        REQUIRE(model.is_free(offset, bytes));
        block = model.blocks.emplace(offset, bytes).first;
        used += bytes;
      }
      high_water = std::max(high_water, block->first + block->second);
      REQUIRE(allocator.size_of(block->first) == block->second);
      REQUIRE(allocator.used() == used);
      REQUIRE(allocator.high_water() == high_water);
    }
    CHECK(refusals > 0);
    for (const auto& [offset, bytes] : model.blocks) allocator.free(offset);
    CHECK(allocator.used() == 0);
    CHECK(allocator.allocate(HeapModel::kSize, 16) == 0);
  });
}

TEST_CASE("a_full_heap_coalesces_a_freed_block_with_both_neighbours") {
  Allocator allocator(256);
  for (size_t offset = 0; offset < 256; offset += 64) REQUIRE(allocator.allocate(64, 16) == offset);
  CHECK(!allocator.allocate(1, 1));
  allocator.free(0);
  allocator.free(128);
  CHECK(!allocator.allocate(65, 16));
  allocator.free(64);
  CHECK(allocator.allocate(192, 16) == 0);
}

TEST_CASE("the_allocator_takes_the_smallest_gap_that_fits") {
  Allocator allocator(4096);
  for (const size_t bytes : {256, 16, 64, 16, 32, 16}) allocator.allocate(bytes, 16);
  for (const size_t offset : {0, 272, 352}) allocator.free(offset);
  CHECK(allocator.allocate(48, 16) == 272);
}

TEST_CASE("the_allocator_finds_the_one_aligned_gap_among_many") {
  Allocator allocator(4096);
  for (int i = 0; i < 256; ++i) allocator.allocate(16, 16);
  for (size_t offset = 32; offset <= 2048; offset += 32) allocator.free(offset);
  CHECK(allocator.allocate(16, 2048) == 2048);
  CHECK(!allocator.allocate(16, 2048));
}

TEST_CASE("the_allocator_refuses_what_would_overflow") {
  Allocator allocator(4096);
  CHECK(!allocator.allocate(SIZE_MAX, 16));
  CHECK(!allocator.allocate(16, size_t{1} << 63U));
  CHECK(allocator.allocate(16, 16) == 0);
  CHECK(!allocator.resize(0, SIZE_MAX));
  CHECK(!allocator.size_of(8));
}
