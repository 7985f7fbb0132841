#include "framework/util/allocator.hpp"

#include <algorithm>
#include <random>
#include <vector>

#include "catch.hpp"

using systole::Allocator;

TEST_CASE("random_blocks_never_overlap_and_all_comes_back") {
  constexpr size_t kSize = 1 << 18;
  Allocator allocator(kSize);
  std::mt19937_64 random(1);
  std::map<size_t, size_t> live;
  size_t refusals = 0;
  for (int step = 0; step < 20000; ++step) {
    const size_t bytes = 1 + random() % (size_t{2} << random() % 15);
    auto block = live.lower_bound(random() % kSize);
    if (block != live.end() && step % 3 == 0) {
      allocator.free(block->first);
      live.erase(block);
      continue;
    }
    if (block != live.end() && step % 3 == 1) {
      if (allocator.resize(block->first, bytes)) block->second = bytes;
    } else {
      const size_t alignment = size_t{16} << random() % 8;
      const size_t offset = allocator.allocate(bytes, alignment).value_or(kSize);
      if (offset == kSize) {
        ++refusals;
        continue;
      }
      REQUIRE(offset % alignment == 0);
      REQUIRE(!live.contains(offset));
      block = live.emplace(offset, bytes).first;
    }
    const auto next = std::next(block);
    REQUIRE(block->first + block->second <= (next == live.end() ? kSize : next->first));
    if (block != live.begin())
      REQUIRE(std::prev(block)->first + std::prev(block)->second <= block->first);
  }
  CHECK(refusals > 0);
  for (const auto& [offset, bytes] : live) allocator.free(offset);
  CHECK(allocator.used() == 0);
  CHECK(allocator.allocate(kSize, 16) == 0);
}

TEST_CASE("the_allocator_refuses_what_would_overflow") {
  Allocator allocator(4096);
  CHECK(!allocator.allocate(SIZE_MAX, 16));
  CHECK(!allocator.allocate(16, size_t{1} << 63U));
  CHECK(allocator.allocate(16, 16) == 0);
  CHECK(!allocator.resize(0, SIZE_MAX));
  CHECK(!allocator.size_of(8));
}
