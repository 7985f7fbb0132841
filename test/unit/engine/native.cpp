// What the engine does for a network card: keys, copies of sources, and aggregation.
#include "calls.hpp"

namespace mock {
namespace {

Setup with_card(Random& random) {
  Setup setup(random);
  setup.native_rma = setup.traits.allows_thread = setup.traits.thread_serves = true;
  setup.traits.key_grain = 4096;
  setup.traits.aggregate = 0;
  return setup;
}

}  // namespace

TEST_CASE("engine_one_answer_brings_the_keys_of_all_that_is_allocated_and_no_more") {
  for_seeds(6, [](Random& random) {
    Job job(random, with_card(random), 1 << 20);
    Context context(job, 0);
    for (const size_t keys : {1, 2}) {
      const size_t before = job.fabric.in_use;
      job.fabric.in_use += 40 * size_t{4096};
      context.put({1, 0, before}, "first", Wait::kYes);
      context.quiet();
      const size_t native = job.fabric.native_puts;
      for (int i = 0; i < 50; ++i)
        context.put({1, 0, random.below(job.fabric.in_use)}, "x", any_wait(random));
      context.quiet();
      REQUIRE(job.fabric.native_puts == native + 50);
      REQUIRE(job.fabric.keys_sent == keys);
      REQUIRE(job.fabric.registered == std::array<size_t, kPes>{0, job.fabric.in_use, 0});
    }
  });
}

TEST_CASE("engine_a_small_blocking_put_returns_while_the_network_is_down") {
  for_seeds(8, [](Random& random) {
    Setup setup = with_card(random);
    setup.traits.zero_copy = engine::Traits().zero_copy;
    Job job(random, setup, 1 << 18);
    Context context(job, 0);
    if (random.one_in(2)) context.connect(1);
    job.fabric.is_down = true;
    std::string all;
    for (int i = 0; i < 12; ++i) {
      std::string source = job.noise(1 + random.size(14));
      context.put({1, 0, all.size()}, source, Wait::kYes);
      all += std::exchange(source, std::string(source.size(), '!'));
    }
    job.fabric.is_down = false;
    context.quiet();
    REQUIRE(job.memory(1).starts_with(all));
  });
}

TEST_CASE("engine_only_a_long_run_of_small_puts_is_aggregated") {
  for_seeds(4, [](Random& random) {
    Setup setup = with_card(random);
    setup.traits.aggregate = 8;
    Job job(random, setup, 4096);
    Context context(job, 0);
    context.connect(1);
    const auto native_among = [&](size_t puts, size_t bytes) {
      const std::string data = job.noise(puts * bytes);
      const size_t before = job.fabric.native_puts;
      for (size_t at = 0; at < data.size(); at += bytes)
        context.put({1, 0, at}, std::string_view(data).substr(at, bytes), any_wait(random));
      context.quiet();
      REQUIRE(job.memory(1).starts_with(data));
      return job.fabric.native_puts - before;
    };
    REQUIRE(native_among(200, 8) <= 20);
    REQUIRE(native_among(10, 8) == 10);
    REQUIRE(native_among(200, 9) == 200);
  });
}

TEST_CASE("engine_a_card_never_gets_a_source_that_cannot_be_written") {
  static constexpr std::array<char, 3 << 19> kConstant{1, 2, 3};
  for_seeds(12, [](Random& random) {
    Setup setup(random);
    setup.traits.registers_buffers = true;
    setup.traits.largest_native = SIZE_MAX;
    Job job(random, setup, kConstant.size() + 8);
    job.fabric.constant = {kConstant.data(), kConstant.size()};
    Context context(job, 0);
    context.connect(1);
    for (const size_t bytes : {size_t{100}, size_t{100'000}, kConstant.size()}) {
      const std::string_view source = job.fabric.constant.substr(0, bytes);
      const auto arrives = [&](const auto& act) {
        std::memset(&job.memory(1)[8], '?', bytes);
        act();
        context.quiet();
        REQUIRE(same({&job.memory(1)[8], bytes}, source));
      };
      arrives([&] { context.put({1, 0, 8}, source, any_wait(random)); });
      arrives([&] { context.put_signal({1, 0, 8}, source, {{1, 0, 0}, 1, 0}, any_wait(random)); });
      arrives([&] {
        systole_channel_request_t send{
            .peer = 1, .buffer = const_cast<char*>(source.data()), .bytes = bytes};
        systole_channel_request_t receive{.peer = 0, .buffer = &job.memory(1)[8], .bytes = bytes};
        job.as(0).channel->send(&send);
        job.as(1).channel->recv(&receive);
        job.run_until("a packet", [&] { return send.done != 0 && receive.done != 0; });
      });
    }
  });
}

TEST_CASE("engine_a_message_that_the_network_has_lost_ends_the_job") {
  const std::string why = ending_of([] {
    Random random(1);
    Setup setup = with_card(random);
    setup.native_rma = false;
    setup.peer_timeout = 2;
    Job job(random, setup, 64);
    Context context(job, 0);
    context.connect(1);
    job.fabric.loses_messages = 1;
    job.may_end();
    context.put({1, 0, 0}, "lost", Wait::kNo);
    job.settle();
  });
  INFO(why);
  CHECK(why.find("lost the connection to PE 0: a message from it never came") != std::string::npos);
}

}  // namespace mock
