// While a link stalls, the engine's nonblocking calls return and its buffers stay bounded.
#include <algorithm>

#include "calls.hpp"

namespace mock {
namespace {

// Takes the network down until a PE waits.
void stall_until_a_wait(Job& job) {
  job.fabric.is_down = true;
  job.meanwhile = [&job] { job.fabric.is_down = false; };
}

}  // namespace

TEST_CASE("engine_nonblocking_fetches_return_while_the_network_is_down") {
  for_seeds(16, [](Random& random) {
    Setup setup(random);
    setup.refuses_atomics = false;  // a loop of compare-and-swap has to wait
    Job job(random, setup, 256);
    Context context(job, 0);
    context.connect(1);
    job.memory(1).replace(0, 256, job.noise(256));
    const std::string before = job.memory(1);
    std::string results(256, '?');
    stall_until_a_wait(job);
    size_t at = 0;
    for (const size_t size : {8, 4}) {
      for (int op = 0; op <= SYSTOLE_ATOMIC_XOR; ++op, at += size) {
        context.fetch({1, 0, at}, {static_cast<systole_atomic_op_t>(op), size, 5}, &results[at],
                      Wait::kNo);
      }
    }
    context.get(std::span(results).subspan(at), {1, 0, at}, Wait::kNo);
    REQUIRE(job.fabric.is_down);
    context.quiet();
    REQUIRE(same(results, before));
  });
}

TEST_CASE("engine_a_nonblocking_put_with_a_signal_returns_while_the_network_is_down") {
  for_seeds(24, [](Random& random) {
    Setup setup(random);
    // A signal that goes another way than its data needs the thread, and must not be refused.
    if (setup.native_rma || setup.native_atomics)
      setup.traits.allows_thread = setup.traits.thread_serves = true;
    setup.traits.has_native_updates = true;
    setup.atomic_is_wrapped = false;
    Job job(random, setup, 1 << 17);
    Context context(job, 0);
    context.connect(1);
    stall_until_a_wait(job);
    const std::string data = job.noise(random.size(16));
    context.put_signal({1, 0, 8}, data, {{1, 0, 0}, 1, random.below(2)}, Wait::kNo);
    REQUIRE(job.fabric.is_down);
    job.fabric.is_down = false;
    job.run_until("the signal", [&] { return word_at(job.memory(1), 0) == 1; });
    REQUIRE(same({&job.memory(1)[8], data.size()}, data));
  });
}

TEST_CASE("engine_a_stalled_link_holds_its_sender_back_after_some_megabytes") {
  for_seeds(4, [](Random& random) {
    constexpr size_t kPiece = 50'000;
    constexpr size_t kBound = size_t{4} << 20U;
    Setup setup(random);
    setup.native_rma = false;
    setup.traits.zero_copy = SIZE_MAX;
    for (const bool puts : {true, false}) {
      std::string buffer(kPiece, 'x');
      Job job(random, setup, kPiece);
      Context context(job, 0);
      stall_until_a_wait(job);
      size_t started = 0;
      for (; job.fabric.is_down && started < 2 * kBound; started += kPiece) {
        puts ? context.put({1, 0, 0}, buffer, Wait::kNo)
             : context.get(buffer, {1, 0, 0}, Wait::kNo);
      }
      REQUIRE(started > kBound / 2);
      REQUIRE(started <= kBound + 2 * kPiece);
    }
  });
}

TEST_CASE("engine_small_puts_on_a_stalled_link_do_not_take_a_buffer_each_without_bound") {
  for (const bool has_thread : {true, false}) {
    INFO("with a thread: " << has_thread);
    Random random(1);
    Setup setup(random);
    setup.native_rma = false;
    setup.traits.allows_thread = setup.traits.thread_serves = has_thread;
    Job job(random, setup, 64);
    Context context(job, 0);
    context.connect(1);
    stall_until_a_wait(job);
    size_t most = 0;
    for (int i = 0; i < 2000 && job.fabric.is_down; ++i) {
      most = std::max(most, job.fabric.workers.at("0/0")->unfinished());
      context.put({1, 0, 0}, "12345678", Wait::kYes);
    }
    CHECK(most * engine::kLargestMessage <= size_t{64} << 20U);
  }
}

}  // namespace mock
