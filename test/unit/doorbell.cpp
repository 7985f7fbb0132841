#include "framework/base/doorbell.hpp"

#include <thread>
#include <vector>

#include "catch.hpp"

using namespace std::chrono_literals;
using systole::Doorbell;

namespace {

void quick_yield() {}
// Longer than any kernel's tick.
void slow_yield() { std::this_thread::sleep_for(25ms); }

int sleeps_allowed(Doorbell& bell) {
  int sleeps = 0;
  while (bell.should_sleep()) ++sleeps;
  return sleeps;
}

}  // namespace

TEST_CASE("doorbell_a_ring_ends_a_sleep_whether_it_has_begun_or_not") {
  constexpr int kPes = 100;
  constexpr int kSleeper = 67;
  std::vector<char> memory(Doorbell::bytes_for(kPes));
  Doorbell sleeper;
  Doorbell waker;
  sleeper.connect(memory.data(), kSleeper, kPes, true);
  waker.connect(memory.data(), 0, kPes, true);
  for (const auto delay : {0ms, 20ms}) {
    const uint32_t rings = sleeper.listen();
    for (int rank = 0; rank < kPes; ++rank) {
      if (rank != kSleeper) waker.ring(rank);
    }
    CHECK(waker.any_asleep());
    std::thread other([&] {
      std::this_thread::sleep_for(delay);
      delay == 0ms ? waker.ring_all() : waker.ring(kSleeper);
    });
    sleeper.sleep(rings, 24h);
    other.join();
    CHECK(!waker.any_asleep());
  }
}

TEST_CASE("doorbell_waits_sleep_only_while_yields_keep_being_slow") {
  std::vector<char> memory(Doorbell::bytes_for(1));
  Doorbell bell;
  bell.connect(memory.data(), 0, 1, true);
  bell.watch(slow_yield);
  CHECK(sleeps_allowed(bell) == 0);
  bell.watch(slow_yield);
  const int first = sleeps_allowed(bell);
  CHECK(first > 0);
  bell.watch(slow_yield);
  CHECK(sleeps_allowed(bell) > first);

  for (int i = 0; i < 1000; ++i) bell.watch(quick_yield);
  CHECK(sleeps_allowed(bell) <= first);
}

TEST_CASE("doorbell_waits_that_a_network_may_end_keep_yielding") {
  Doorbell bell;
  for (int i = 0; i < 3; ++i) bell.watch(slow_yield);
  CHECK(sleeps_allowed(bell) == 0);
}
