// Streams, merges, objects, rows of slots, priorities and balancing in systole/dataflow.hpp.
// dataflow_streams [SEEDS], dataflow_streams device, or dataflow_streams mistake NAME.
#include <malloc.h>

#include <map>
#include <systole/dataflow.hpp>

#include "fixture.hpp"

using namespace systole::dataflow;

namespace {

// ---- Random graphs ----

struct Item {
  void serialize(auto& archive) { archive(number, value, text); }

  uint64_t number = 0;  // in its channel
  uint64_t value = 0;
  std::string text;
};

std::string text_for(uint64_t value) {
  return std::string(value % 64 == 0 ? 5000 : value % 40, static_cast<char>('a' + value % 26));
}

// A stage passes on some of what it gets, and at the end how much that was. Its one output feeds
// all its consumers. So what each gets does not depend on timing, although its order does.
struct Stage {
  bool passes(uint64_t value) const { return mix(value, seed) % feeders.size() == 0; }

  uint64_t seed = 0;
  std::vector<int> feeders{};
  bool has_consumers = false;
  bool merges = false;
  size_t length = 0;  // of a source
  std::vector<uint64_t> sends{};
  uint64_t wanted = 0, got = 0;
  bool has_ended = false;
};

std::vector<Stage> make_stages(Random& random) {
  std::vector<Stage> stages(2 + random.size(5));
  for (int s = 0; s < std::ssize(stages); ++s) {
    Stage& stage = stages[s];
    stage = {.seed = random.next(), .merges = random.one_in(2), .length = random.size(10)};
    for (size_t n = s == 0 ? 0 : random.below(5); n > 0; --n)
      stage.feeders.push_back(random.pick(s));
    for (size_t i = 0; stage.feeders.empty() && i < stage.length; ++i)
      stage.sends.push_back(mix(stage.seed, i));
    uint64_t count = 0;
    for (const int feeder : stage.feeders) {
      stages[feeder].has_consumers = true;
      for (const uint64_t value : stages[feeder].sends) {
        stage.wanted += mix(value);
        ++count;
        if (stage.passes(value)) stage.sends.push_back(value + 1);
      }
    }
    if (!stage.feeders.empty()) stage.sends.push_back(count);
  }
  return stages;
}

struct Worker {
  void operator()(Self self, Ins<Item> in, Outs<Item> out, StreamEnd end) {
    const auto send = [&](uint64_t value) {
      if (out.size() != 0) out[0].send({sent++, value, text_for(value)});
    };
    if (end) {
      stage.has_ended = true;
      return send(count);
    }
    if (in.size() == 0) {
      if (count < stage.length) return send(stage.sends[count++]);
      return out.size() != 0 ? out[0].close() : self.finish();
    }
    for (size_t slot = 0; slot < in.size(); ++slot) {
      if (stage.merges ? slot != static_cast<size_t>(self.ready()) : in[slot].ended()) continue;
      const Item item = in[slot].take();
      CHECK(item.number == next[slot]++ && item.text == text_for(item.value));
      stage.got += mix(item.value);
      if (stage.passes(item.value)) send(item.value + 1);
      ++count;
    }
    if (count % 100 == 0) self.set_priority(static_cast<int>(count % 7));
  }

  Stage& stage;
  std::vector<uint64_t> next = std::vector<uint64_t>(stage.feeders.size());
  uint64_t count = 0, sent = 0;
};

void random_graph(uint64_t seed) {
  Random random(seed);
  std::vector<Stage> stages = make_stages(random);
  const int threads = 1 + random.pick(3);
  const uint64_t places = random.next();
  const auto place = [=](int stage) {
    return static_cast<int>(places % 4 == 0 ? 0 : mix(places, stage) % (threads * n_pes()));
  };
  Array array({.threads = threads,
               .mapping = [=](const Tuple& tuple, int, int) { return on_thread(place(tuple[0])); },
               .aggressive = random.one_in(3),
               .balance = random.one_in(2)});
  if (random.one_in(2)) prt_vsa_high_water_set(array.get(), 4096);
  for (int s = 0; s < std::ssize(stages); ++s) {
    Stage& stage = stages[s];
    const Look look{.rows = {static_cast<int>(stage.feeders.size()), stage.has_consumers ? 1 : 0},
                    .any = stage.merges,
                    .priority = seed % 3 == 0 ? random.pick(3) : 0};
    const auto node = array.add({s}, Worker{stage}, look);
    for (int slot = 0; slot < std::ssize(stage.feeders); ++slot)
      array.connect(From<Item>{{stage.feeders[slot]}, 0}, node.in<0>(slot));
  }
  array.run();
  for (int s = 0; s < std::ssize(stages); ++s) {
    const Stage& stage = stages[s];
    CHECK_THAT(place(s) / threads != me() ||
                   (stage.got == stage.wanted && stage.has_ended != stage.feeders.empty()),
               "seed %lu, stage %d", seed, s);
  }
}

// ---- Single features ----

Options on_one_thread(int threads = 1) {
  return {.threads = threads,
          .mapping = [](const Tuple&, int, int) { return on_thread(0); },
          .balance = threads > 1};
}

auto counter(int first) {
  return [first](Out<int> out) mutable { out.send(first++); };
}

void merges_are_fair_and_priorities_rule() {
  Array array(on_one_thread());
  std::string turns;
  const auto merge = array.add({0},
                               [&](Self self, In<int> a, In<int> b) {
                                 (self.ready() == 0 ? a : b).pop();
                                 turns += "ab"[self.ready()];
                               },
                               {.any = true, .priority = -1});
  array.connect(array.add({1}, 5, counter(0), {.priority = 1}).out<0>(), merge.in<0>());
  array.connect(array.add({2}, 2, counter(0), {.priority = 2}).out<0>(), merge.in<1>());
  array.run();
  CHECK(me() != 0 || turns == "babaaaa");
}

void an_end_may_switch_to_another_input() {
  Array array({.threads = 2});
  std::vector<int> seen;
  const auto join = array.add({0}, [&](In<int> first, In<int> second, StreamEnd end) {
    if (end) return second.on();
    seen.push_back((first.ended() ? second : first).take());
  });
  array.connect(array.add({1}, 2, counter(1)).out<0>(), join.in<0>());
  array.connect(array.add({2}, 2, counter(3)).out<0>(), join.in<1>(), {.on = false});
  // A source with no firing at all.
  array.connect(array.add({3}, 0, counter(0)).out<0>(),
                array.add({4}, [](In<int>) { CHECK_THAT(false, "it fired"); }).in<0>());
  array.run();
  CHECK(me() != 0 || (seen == std::vector{1, 2, 3, 4}));
}

struct Tree {
  bool operator==(const Tree&) const = default;
  std::map<std::string, std::optional<std::vector<bool>>> labels;
  std::tuple<int, std::array<std::string, 2>> more;
  std::vector<Tree> children;
};
void serialize(auto& archive, Tree& tree) { archive(tree.labels, tree.more, tree.children); }

struct Word {
  char name[40];
  struct {
    std::string_view text;
  } inner;
};

void objects() {
  using detail::travels;
  CHECK((travels<Tree>() && travels<std::array<double, 300>>() &&
         travels<std::pair<int, std::string>>()));
  CHECK(!travels<const char*>() && !travels<std::span<int>>() && !travels<Word>());
  CHECK(!travels<std::vector<Word>>() && !travels<std::unique_ptr<int>>());

  const Tree leaf{{{"a", std::vector{true, false}}, {"", {}}}, {7, {"x", "y"}}, {}};
  const Tree tree{{}, {}, {leaf, {{}, {}, {leaf}}}};
  Array across({.threads = 1});
  across.connect(
      across.add({0}, 1, [&](Out<Tree> out) { out.send(tree); }).out<0>(),
      across.add({1}, [&](In<Tree> in) { CHECK_THAT(*in.pop() == tree, "a tree"); }).in<0>());
  across.run();

  // Between threads nothing is copied, and all is destroyed.
  using Parcel = std::pair<std::unique_ptr<int>, std::shared_ptr<int>>;
  const auto alive = std::make_shared<int>();
  int sum = 0;
  Array within({.threads = 2});
  const auto pass = within.add({1}, [](In<Parcel> in, Out<Parcel> out) { out.push(in.pop()); });
  within.connect(
      within.add({0}, 1000, [&](Out<Parcel> out) { out.send({std::make_unique<int>(2), alive}); })
          .out<0>(),
      pass.in<0>());
  within.connect(pass.out<0>(),
                 within.add({0, 0}, [&](In<Parcel> in) { sum += *in.take().first; }).in<0>());
  within.run();
  CHECK(sum == (me() == 0 ? 2000 : 0) && alive.use_count() == 1);
}

// The first can end only once another thread has fired the second.
void an_idle_thread_takes_a_vdp() {
  Array array(on_one_thread(2));
  std::atomic<int> firing = 0;
  for (int i = 0; i < 2; ++i) {
    array.add({i}, 1, [&] {
      for (++firing; firing != 2;) usleep(100);
    });
  }
  array.run();
  CHECK(firing == (me() == 0 ? 2 : 0));
}

// 200 MB of strings pass a consumer that starts late.
void memory_is_bounded() {
  const auto in_use = [] { return mallinfo2().uordblks; };
  const size_t before = in_use();
  size_t most = 0;
  Array array({.threads = 1, .mapping = [](const Tuple& t, int threads, int) {
                 return on_thread(t[0] % threads);
               }});
  const auto source = array.add({0}, 20'000,
                                [&](Self self, Out<std::string> out) {
                                  out.send(std::string(10'000, 'x'));
                                  if (self.firings_left() % 100 == 0)
                                    most = std::max(most, in_use());
                                },
                                {.priority = 1});
  array.connect(source.out<0>(), array.add({1}, [](In<std::string> in) { in.pop(); }).in<0>());
  array.run();
  CHECK_THAT(most < before + (16 << 20), "from %zu to %zu bytes", before, most);
}

// The end passes through a device, behind the packets.
void through_a_device() {
  Array array({.devices = 1, .mapping = [](const Tuple& t, int threads, int) {
                 return t[0] == 1 ? on_device(0) : on_thread((threads - 1) * t[0] / 3);
               }});
  const auto pass = array.add({1}, [](In<int> in, Out<int> out) { out.push(in.pop()); });
  array.connect(array.add({0}, 50, counter(0)).out<0>(), pass.in<0>());
  for (const int sink : {2, 3}) {
    array.connect(pass.out<0>(), array
                                     .add({sink},
                                          [next = 0](In<int> in, StreamEnd end) mutable {
                                            CHECK_THAT(end ? next == 50 : in.take() == next++,
                                                       "in order");
                                          })
                                     .in<0>());
  }
  CHECK(array.run() > 0);
}

void mistake(std::string_view name) {
  Array array;
  if (name == "view") {
    array.connect(array.add({0}, [](Out<std::string_view>) {}).out<0>(),
                  array.add({1}, [](In<std::string_view>) {}).in<0>());
  } else if (name == "closed") {
    array.connect(array.add({0}, [](Out<int> out) { out.close(), out.send(1); }).out<0>(),
                  array.add({1}, [](In<int>) {}).in<0>());
  } else if (name == "cycle") {
    const auto loop =
        array.add({0}, [](Self self, Ins<int> in, Out<int>) { in[self.ready()].pop(); },
                  {.rows = {2}, .any = true});
    array.connect(array.add({1}, 3, counter(0)).out<0>(), loop.in<0>(0));
    array.connect(loop.out<0>(), loop.in<0>(1));
  } else {
    const auto body = [&](Self self, In<int> a, In<int> b) {
      if (name == "uneven" || self.ready() == 0) a.pop();
      if (name == "uneven" || self.ready() == 1) b.pop();
    };
    const auto sink =
        name == "uneven" ? array.add({0}, body) : array.add({0}, 20, body, {.any = true});
    array.connect(array.add({1}, 10, counter(0)).out<0>(), sink.in<0>());
    array.connect(array.add({2}, 9, counter(0)).out<0>(), sink.in<1>());
  }
  array.run();
}

}  // namespace

int main(int argc, char** argv) {
  shmem_init();
  const std::string first = argc > 1 ? argv[1] : "60";
  if (first == "mistake") {
    mistake(argv[2]);
  } else if (first == "device") {
    through_a_device();
  } else {
    for (int seed = 0; seed < std::stoi(first); ++seed) random_graph(seed);
    merges_are_fair_and_priorities_rule();
    an_end_may_switch_to_another_input();
    objects();
    an_idle_thread_takes_a_vdp();
    memory_is_bounded();
  }
  shmem_finalize();
  return checks_done();
}
