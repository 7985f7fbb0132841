// The engine's channel: matching, order and flow control.
#include <algorithm>

#include "calls.hpp"

namespace mock {

TEST_CASE("engine_packets_of_all_sizes_match_in_order") {
  for_seeds(40, [](Random& random) {
    const Setup setup(random);
    Job job(random, setup, 64);
    const std::array<size_t, 4> edges{0, setup.traits.eager_limit,
                                      engine::kLargestMessage - 8 * random.below(8U), 150'000};
    std::deque<Transfer> transfers;
    // Those with one sender, receiver, context and tag keep their order at both ends.
    struct Stream {
      std::vector<Transfer*> transfers;
      size_t sent = 0;
      size_t received = 0;
    };
    std::array<Stream, 12> streams;
    const int receiver = random.below(kPes);
    for (int i = 0; i < 40; ++i) {
      // From PE 0 and PE 1 to any one PE, and from PE 2 to PE 0.
      const int key = random.below(12);
      const size_t edge = edges.at(random.below(4));
      const size_t bytes = random.one_in(8) ? edge + random.below(2) : random.size(11);
      const int from = key < 8 ? key / 4 : 2;
      const int to = key < 8 ? receiver : 0;
      streams.at(key).transfers.push_back(
          &transfers.emplace_back(job, from, to, bytes, key % 2, key / 2 % 2));
    }
    for (size_t left = 2 * transfers.size(); left > 0;) {
      Stream& stream = streams.at(random.below(12));
      const bool sends = random.one_in(2);
      size_t& next = sends ? stream.sent : stream.received;
      if (next == stream.transfers.size()) continue;
      Transfer& transfer = *stream.transfers[next++];
      sends ? transfer.send() : transfer.receive();
      --left;
      if (random.one_in(2)) job.step();
    }
    for (Transfer& transfer : transfers) transfer.finish();
  });
}

TEST_CASE("engine_window_bounds_unmatched_packets_and_receives_reopen_it") {
  for_seeds(8, [](Random& random) {
    constexpr size_t kBytes = 1000;
    Setup setup(random);
    setup.traits.eager_limit = kBytes;
    setup.traits.window = 10 * kBytes;
    Job job(random, setup, 64);
    for (int round = 0; round < 2; ++round) {
      std::deque<Transfer> transfers;
      transfers.emplace_back(job, 0, 1, kBytes + 1).send();
      for (int i = 0; i < 16; ++i) transfers.emplace_back(job, 0, 1, kBytes).send();
      job.settle();
      REQUIRE(!transfers.front().is_sent());
      const auto sent = std::ranges::count_if(transfers, &Transfer::is_sent);
      REQUIRE(sent >= 5);
      REQUIRE(sent <= 10);
      for (Transfer& transfer : transfers) transfer.receive();
      for (Transfer& transfer : transfers) transfer.finish();
      // The last credit may still be on its way.
      job.run_for(20ms);
      job.settle();
    }
  });
}

TEST_CASE("engine_a_packet_that_is_larger_than_its_receive_ends_the_job") {
  for_seeds(12, [](Random& random) {
    const size_t bytes = random.one_in(2) ? 1 + random.size(6) : 70'000;
    const std::string why = ending_of([&] {
      Job job(random, Setup(random), 64);
      Transfer transfer(job, 0, 1, bytes);
      job.may_end([&] { REQUIRE(transfer.is_untouched()); });
      const bool is_expected = random.one_in(2);
      if (is_expected) transfer.receive(bytes - 1);
      transfer.send();
      job.settle();
      if (!is_expected) transfer.receive(bytes - 1);
    });
    REQUIRE(mentions(why, cat("a packet of ", bytes, " bytes from PE 0 is larger")));
  });
}

}  // namespace mock
