#include "components/basic/channel/matcher.hpp"

#include <deque>
#include <map>

#include "catch.hpp"

using basic::Arena;
using basic::MatchEntry;
using basic::Matcher;

TEST_CASE("a_match_needs_both_the_context_and_the_tag") {
  Arena arena;
  Matcher matcher(arena);
  MatchEntry entry{nullptr, 1, 2};
  matcher.add(&entry);
  // Enough keys that some share the entry's bucket.
  for (uint64_t other = 3; other < 100; ++other) {
    REQUIRE(matcher.take(1, other) == nullptr);
    REQUIRE(matcher.take(other, 2) == nullptr);
  }
  CHECK(matcher.take(2, 1) == nullptr);
  CHECK(matcher.take(1, 2) == &entry);
  CHECK(matcher.empty());
}

TEST_CASE("the_matcher_agrees_with_a_queue_for_each_key") {
  for_seeds(20, [](Random& random) {
    Arena arena;
    Matcher matcher(arena);
    std::deque<MatchEntry> entries;
    std::map<std::pair<uint64_t, uint64_t>, std::deque<MatchEntry*>> model;
    size_t count = 0;
    const uint64_t tags = 1 + random.size(7);
    const int shift = random.below(56);
    for (int step = 0; step < 2000; ++step) {
      const uint64_t context = random.below(uint64_t{4}) << shift;
      const uint64_t tag = random.below(tags) << shift;
      std::deque<MatchEntry*>& queue = model[{context, tag}];
      // The table grows several times in the first half, and drains in the second.
      if (random.one_in(4) == (step >= 1000)) {
        queue.push_back(&entries.emplace_back(MatchEntry{nullptr, context, tag}));
        matcher.add(queue.back());
        ++count;
      } else if (queue.empty()) {
        REQUIRE(matcher.take(context, tag) == nullptr);
      } else {
        REQUIRE(matcher.take(context, tag) == queue.front());
        queue.pop_front();
        --count;
      }
      REQUIRE(matcher.empty() == (count == 0));
    }
  });
}

TEST_CASE("arena_blocks_never_overlap_and_are_reused") {
  for_seeds(5, [](Random& random) {
    Arena arena;
    std::map<char*, size_t> live;
    // The first is larger than a region.
    for (size_t bytes = size_t{5} << 20U; live.size() < 300; bytes = 1 + random.size(18)) {
      auto* block = static_cast<char*>(arena.take(bytes));
      block[0] = block[bytes - 1] = 1;
      REQUIRE(live.emplace(block, bytes).second);
    }
    const char* end = nullptr;
    for (const auto& [block, bytes] : live) {
      REQUIRE(!std::less<const char*>()(block, end));
      end = block + bytes;
      arena.give(block, bytes);
    }
    for (const auto& [block, bytes] : live)
      REQUIRE(live.contains(static_cast<char*>(arena.take(bytes))));
  });
}
