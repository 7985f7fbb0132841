#include "framework/coll/call_log.hpp"

#include <thread>

#include "catch.hpp"

using systole::CallLog;
using systole::CollectiveCall;

namespace {

// More than the log's cache of names holds.
constexpr std::array kFunctions = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};

// With runs of equal calls, as loops make.
std::vector<CollectiveCall> random_calls(Random& random) {
  std::vector<CollectiveCall> calls;
  while (calls.size() < 200) {
    const CollectiveCall call{kFunctions[random.below(kFunctions.size())],
                              {random.size(3), random.size(40), random.size(3)}};
    calls.insert(calls.end(), 1 + random.size(3), call);
  }
  return calls;
}

std::vector<uint64_t> signatures(const std::vector<CollectiveCall>& calls) {
  CallLog log;
  std::vector<uint64_t> all(calls.size());
  for (size_t i = 0; i < calls.size(); ++i) all[i] = log.add(calls[i]);
  return all;
}

}  // namespace

TEST_CASE("equal_calls_give_equal_signatures_wherever_their_names_are_stored") {
  for_seeds(20, [](Random& random) {
    const std::vector<CollectiveCall> calls = random_calls(random);
    std::vector<CollectiveCall> peers = calls;
    std::vector<std::string> names(calls.size());
    for (size_t i = 0; i < calls.size(); ++i)
      peers[i].function = names[i].assign(calls[i].function).c_str();
    REQUIRE(signatures(calls) == signatures(peers));
  });
}

TEST_CASE("one_different_call_changes_every_later_signature") {
  for_seeds(200, [](Random& random) {
    const std::vector<CollectiveCall> calls = random_calls(random);
    std::vector<CollectiveCall> peers = calls;
    size_t at = 1 + random.below(calls.size() - 1);
    switch (random.below(3)) {
      case 0: peers[at].function = "other"; break;
      case 1: peers[at].words[random.below(size_t{3})] ^= uint64_t{1} << random.below(64); break;
      default:  // a loop takes one more turn, at the cost of the next
        while (at < calls.size() && calls[at].words == calls[at - 1].words) ++at;
        if (at < calls.size()) peers[at] = peers[at - 1];
    }
    const std::vector<uint64_t> own = signatures(calls);
    const std::vector<uint64_t> theirs = signatures(peers);
    for (size_t i = 0; i < calls.size(); ++i) REQUIRE((own[i] == theirs[i]) == (i < at));
  });
}

TEST_CASE("routines_that_may_stand_in_for_each_other_have_one_signature") {
  const auto signature = [](const char* function) { return CallLog().add({function}); };
  CHECK(signature("shmem_sync_all") == signature("shmem_team_sync"));
  CHECK(signature("shmem_sync_all") == signature("systole_barrier"));
  CHECK(signature("shmem_sync_all") != signature("shmem_barrier_all"));
}

TEST_CASE("a_loop_of_equal_calls_takes_one_entry_of_the_log") {
  CallLog log;
  CHECK(log.recent().empty());
  for (int i = 0; i < 1000; ++i) log.add({kFunctions[0]});
  const uint64_t signature = log.add({kFunctions[1]});
  const std::vector<CallLog::Series> recent = log.recent();
  CHECK(log.count() == 1001);
  REQUIRE(recent.size() == 2);
  CHECK(recent[0].first == 1);
  CHECK(recent[1].first == 1001);
  CHECK(recent[1].signature == signature);
}

TEST_CASE("the_recent_calls_are_whole_and_in_order_while_another_thread_adds") {
  const auto call = [](uint64_t number) {
    return CollectiveCall{kFunctions[number % 2], {number, number, number}};
  };
  const auto is_sound = [&](const std::vector<CallLog::Series>& recent) {
    for (size_t i = 0; i < recent.size(); ++i) {
      const uint64_t number = recent[0].first + i;
      if (recent[i].first != number || recent[i].call.words != call(number).words ||
          recent[i].call.function != call(number).function) {
        return false;
      }
    }
    return true;
  };
  constexpr uint64_t kCalls = 100'000;
  CallLog log;
  std::thread writer([&] {
    for (uint64_t number = 1; number <= kCalls; ++number) log.add(call(number));
  });
  int unsound = 0;
  while (log.count() < kCalls) unsound += is_sound(log.recent()) ? 0 : 1;
  writer.join();
  CHECK(unsound == 0);

  const std::vector<CallLog::Series> recent = log.recent();
  REQUIRE(recent.size() > 32);
  CHECK(is_sound(recent));
  CHECK(recent.back().first == kCalls);
}
