// Which failures of the network the engine outlasts, and how it reports the others.
#include "calls.hpp"

namespace mock {

TEST_CASE("engine_connections_that_fail_at_first_are_tried_again_and_lose_nothing") {
  for_seeds(24, [](Random& random) {
    Setup setup(random);
    setup.has_addresses = true;
    setup.dead_connections = 1 + random.below(4);
    Job job(random, setup, 64);
    std::deque<Transfer> transfers;
    for (const int from : {0, 1}) {
      if (from == 1 && random.one_in(4)) break;
      transfers.emplace_back(job, from, 1 - from, random.size(12)).send();
      transfers.back().receive();
    }
    for (Transfer& transfer : transfers) transfer.finish();
    job.run_for(4s);  // in which a late failure of a replaced connection must not end the job
  });
}

TEST_CASE("engine_a_connection_that_never_works_ends_the_job_after_the_timeout") {
  for_seeds(4, [](Random& random) {
    const std::string why = ending_of([&] {
      Setup setup(random);
      setup.has_addresses = true;
      setup.dead_connections = 0;
      setup.peer_timeout = 1;
      Job job(random, setup, 64);
      job.run_for(1s);  // the heartbeats connect
      job.fabric.refuses_connections = true;
      Transfer transfer(job, 0, 1, 8);
      transfer.send();
      job.run_for(3s);
      job.may_end();
      job.run_for(5s);
    });
    REQUIRE(why == "lost the connection to PE 1: no route");
  });
}

TEST_CASE("engine_a_connection_that_fails_after_it_has_worked_ends_the_job") {
  for_seeds(8, [](Random& random) {
    const std::string why = ending_of([&] {
      Job job(random, Setup(random), 64);
      Transfer first(job, 0, 1, 8);
      first.send();
      first.receive();
      first.finish();
      job.settle();
      job.run_for(1s);
      job.fabric.failure = "reset";
      job.may_end();
      Transfer second(job, 0, 1, 8);
      second.send();
      job.run_for(3s);
    });
    REQUIRE(why == "lost the connection to PE 1: reset");
  });
}

TEST_CASE("engine_heartbeats_outlast_an_outage_within_the_timeout_and_report_a_longer_one") {
  for_seeds(6, [](Random& random) {
    const std::string why = ending_of([&] {
      Setup setup(random);
      setup.traits.allows_thread = true;
      setup.peer_timeout = 1;
      setup.dead_connections = random.below(3);
      Job job(random, setup, 64);
      if (random.one_in(2)) job.run_for(2s);
      job.fabric.is_down = true;
      job.run_for(2s);  // as long again as the outage, for TCP's pauses
      job.fabric.is_down = false;
      job.run_for(5s);
      job.fabric.is_down = true;
      job.may_end();
      job.run_for(6s);
    });
    REQUIRE(mentions(why, "does not answer"));
  });
}

}  // namespace mock
