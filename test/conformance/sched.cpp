// The rules of the sched framework.
#include <systole/channel.h>
#include <systole/mca/sched.h>

#include <algorithm>
#include <deque>

#include "test/conformance/arithmetic.hpp"
#include "test/conformance/contexts.hpp"

namespace systole::check {
namespace {
namespace sched {

using Module = systole_sched_module_t;
using Step = systole_sched_step_t;
using Place = systole_sched_place_t;

constexpr uint64_t kContext = 0x5c4ed00000000000;
constexpr std::array<size_t, 5> kSizes = {8, 0, 1001, 70001, 400'003};

// ---- Graphs ----

Step send(int pe, Place from, size_t bytes, uint64_t tag = 0) {
  return {.kind = SYSTOLE_SCHED_SEND, .peer = pe, .tag = tag, .source = from, .blocks = {bytes, 1}};
}
Step recv(int pe, Place to, size_t bytes, uint64_t tag = 0) {
  return {.kind = SYSTOLE_SCHED_RECV, .peer = pe, .tag = tag, .dest = to, .blocks = {bytes, 1}};
}
Step copy(Place to, Place from, systole_rma_blocks_t blocks) {
  return {.kind = SYSTOLE_SCHED_COPY, .dest = to, .source = from, .blocks = blocks};
}

struct Node {
  Step step;
  std::vector<uint32_t> after = {};
};

class Graph {
 public:
  Graph(Trial& trial, const std::vector<Node>& nodes) : trial_(trial) {
    std::vector<Step> steps;
    std::vector<uint32_t> after;
    for (const Node& node : nodes) {
      steps.push_back(node.step);
      steps.back().first_after = after.size();
      steps.back().n_after = node.after.size();
      after.insert(after.end(), node.after.begin(), node.after.end());
    }
    const systole_sched_plan_t plan{sizeof(Step), steps.data(), steps.size(), after.data()};
    handle_ = trial.call(&Module::create, &plan);
    // The module has its own copy.
    steps.assign(steps.size(), {});
    after.assign(after.size(), 0);
  }
  ~Graph() { trial_.call(&Module::destroy, handle_); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  // Unless it is polled, progress alone moves it, and it ends in a callback.
  void start(std::vector<void*> buffers, uint64_t tag = 0, bool polled = true) {
    buffers_ = std::move(buffers);
    callbacks_ = 0;
    run_ = {.context = kContext,
            .tag = tag,
            .buffers = buffers_.data(),
            .function = "systole_check",
            .polled = polled ? 1 : 0,
            .user = this};
    if (!polled)
      run_.callback = [](systole_sched_run_t* run) {
        ++static_cast<Graph*>(run->user)->callbacks_;
      };
    trial_.call(&Module::start, handle_, &run_);
  }
  bool test() {
    if (run_.polled != 0 && !is_set(run_.done)) trial_.call(&Module::poll, handle_);
    return run_.polled != 0 ? is_set(run_.done) : callbacks_ != 0;
  }
  void wait() {
    trial_.wait([&] { return test(); });
    trial_.require(run_.polled != 0 || (callbacks_ == 1 && !is_set(run_.done)), "a callback ran ",
                   callbacks_.load(), " times, and done is ", run_.done);
  }
  void run(std::vector<void*> buffers, uint64_t tag = 0) {
    start(std::move(buffers), tag);
    wait();
  }
  bool awaits(int pe) { return trial_.call(&Module::awaits, handle_, pe) != 0; }

 private:
  Trial& trial_;
  void* handle_ = nullptr;
  std::vector<void*> buffers_;
  systole_sched_run_t run_{};
  std::atomic<int> callbacks_ = 0;
};

// Buffer 0 goes to the right, and buffer 1 comes from the left.
std::vector<Node> shift(const Trial& trial, size_t bytes, int distance = 1) {
  return {{send(trial.right(distance), {0, 0}, bytes)},
          {recv(trial.left(distance), {1, 0}, bytes)}};
}

void transfers(Trial& trial) {
  for (int distance = 0; distance < trial.n_pes; ++distance) {
    for (const size_t bytes : kSizes) {
      Graph graph(trial, shift(trial, bytes, distance));
      // Each run has other buffers.
      std::deque<Bytes> buffers;
      for (size_t run = 0; run < 3; ++run) {
        Bytes& out = buffers.emplace_back(pattern(bytes, trial.me + run));
        Bytes& in = buffers.emplace_back(bytes + 8);
        graph.run({out.data(), in.data()}, run);
        Bytes wanted = pattern(bytes, trial.left(distance) + run);
        wanted.resize(in.size());
        trial.require_bytes(in.data(), wanted, "run ", run, ", from PE ", trial.left(distance));
        out.assign(bytes, 0xff);
      }
    }
  }
}

void copies(Trial& trial) {
  Graph(trial, {}).run({});
  Bytes source = pattern(200, 1);
  Bytes found(200);
  Bytes wanted(200);
  for (size_t i = 0; i < 6; ++i) std::memcpy(&wanted[3 + 20 * i], &source[5 + 9 * i], 7);
  Graph(trial, {{copy({1, 3}, {0, 5}, {7, 6, 20, 9})}}).run({source.data(), found.data()});
  trial.require_bytes(found.data(), wanted, "a copy of 6 blocks");
}

void reductions(Trial& trial) {
  for (const Arithmetic& arithmetic : Arithmetic::all()) {
    for (const uint32_t dest : {0, 1, 2}) {
      std::array<Bytes, 3> data = {arithmetic.operands(67, 0), arithmetic.operands(67, 1),
                                   Bytes(67 * arithmetic.size())};
      const Bytes wanted = arithmetic.combine(data[0], data[1]);
      const Step step{.kind = SYSTOLE_SCHED_REDUCE,
                      .dest = {dest, 0},
                      .source = {0, 0},
                      .operand = {1, 0},
                      .blocks = {wanted.size(), 1},
                      .type = arithmetic.type,
                      .reduction = arithmetic.reduction};
      Graph(trial, {{step}}).run({data[0].data(), data[1].data(), data[2].data()});
      arithmetic.require(trial, data.at(dest).data(), wanted, "a reduce step");
    }
  }
}

// Two blocks make two hops round the ring: received, joined, copied side by side, and sent on.
void dependencies(Trial& trial) {
  for (const size_t bytes : {8, 70001}) {
    const int left = trial.left();
    const int right = trial.right();
    Graph graph(trial, {{recv(left, {1, 0}, bytes, 1)},
                        {recv(left, {1, bytes}, bytes, 2)},
                        {{.kind = SYSTOLE_SCHED_JOIN}, {0, 1}},
                        {copy({2, 0}, {1, 0}, {2 * bytes, 1}), {2}},
                        {send(right, {2, 0}, 2 * bytes, 3), {3}},
                        {send(right, {0, bytes}, bytes, 2)},
                        {send(right, {0, 0}, bytes, 1), {5}},
                        {recv(left, {3, 0}, 2 * bytes, 3)}});
    std::array<Bytes, 4> data;
    data.fill(Bytes(2 * bytes));
    data[0] = pattern(2 * bytes, trial.me);
    graph.run({data[0].data(), data[1].data(), data[2].data(), data[3].data()});
    trial.require_bytes(data[3].data(), pattern(2 * bytes, trial.left(2)),
                        "a step ran before those that it waits for");
  }
}

void completion(Trial& trial) {
  for (const bool polled : {true, false}) {
    for (const size_t bytes : {8, 400'003}) {
      Graph graph(trial, shift(trial, bytes));
      Bytes out = pattern(bytes, trial.me);
      Bytes in(bytes);
      if (trial.me == 0) trial.sync();
      graph.start({out.data(), in.data()}, 0, polled);
      if (trial.me == 1) {
        trial.pass_time(0.001);
        trial.require(!graph.test(), "early completion: a run is done before PE 0 has started");
        trial.require(graph.awaits(0), "awaits denies that the run needs PE 0");
      }
      if (trial.me != 0) trial.sync();
      graph.wait();
      trial.require_bytes(in.data(), pattern(bytes, trial.left()), "at completion");
      out.assign(bytes, 0xff);
    }
  }
}

// The graphs differ only in their run's tag, and each PE starts them in another order.
void run_together(Trial& trial, uint64_t first_tag) {
  constexpr size_t kRuns = 8;
  constexpr size_t kBytes = 20'000;
  std::deque<Graph> graphs;
  std::deque<Bytes> out;
  std::deque<Bytes> in(kRuns, Bytes(kBytes));
  for (size_t i = 0; i < kRuns; ++i) {
    graphs.emplace_back(trial, shift(trial, kBytes));
    out.push_back(pattern(kBytes, first_tag + i));
  }
  for (size_t turn = 0; turn < kRuns; ++turn) {
    const size_t i = (turn + trial.me) % kRuns;
    graphs[i].start({out[i].data(), in[i].data()}, first_tag + i, false);
  }
  for (size_t i = kRuns; i-- > 0;) {
    graphs[i].wait();
    trial.require_bytes(in[i].data(), out[i], "the run with tag ", first_tag + i);
  }
}

void background(Trial& trial) { run_together(trial, 0); }

void threads(Trial& trial) {
  trial.in_threads([&](int thread) {
    for (int round = 0; round < 10; ++round) run_together(trial, 100 * thread);
  });
}

void wrong_size(Trial& trial) {
  Bytes data(16);
  if (trial.me == 0) Graph(trial, {{send(1, {0, 0}, 8)}}).run({data.data()});
  if (trial.me == 1) Graph(trial, {{recv(0, {0, 0}, 16)}}).run({data.data()});
}

// ---- Lists ----

// Packets match in order, just as items do, so each card goes as one under its item's kind.
void swap_cards(const systole_sched_list_t* list, const void* mine, void* theirs, size_t bytes) {
  std::vector<systole_request_t> requests;
  for (size_t i = 0; i < list->n_items; ++i) {
    const systole_sched_item_t& item = list->items[i];
    const uint64_t sends = item.kind == SYSTOLE_SCHED_SEND ? 1 : 0;
    requests.push_back(systole_isend(SHMEM_TEAM_WORLD, static_cast<const char*>(mine) + i * bytes,
                                     bytes, item.peer, sends));
    requests.push_back(systole_irecv(SHMEM_TEAM_WORLD, static_cast<char*>(theirs) + i * bytes,
                                     bytes, item.peer, 1 - sends, nullptr));
  }
  for (systole_request_t& request : requests) systole_wait(&request);
}

systole_layout_t in_one_run(size_t bytes) { return {0, bytes, {1, 1, 1}, {}}; }

// The layouts of a send and of its receive.
using Pair = std::pair<systole_layout_t, systole_layout_t>;

// Where each of a layout's bytes lies, from its buffer.
std::vector<ptrdiff_t> offsets_of(const systole_layout_t& layout) {
  std::vector<ptrdiff_t> offsets(layout.bytes);
  for (size_t i = 0; i < offsets.size(); ++i) offsets[i] = static_cast<ptrdiff_t>(i);
  for (int loop = 0; loop < SYSTOLE_LAYOUT_LOOPS; ++loop) {
    const size_t inner = offsets.size();
    for (size_t i = inner; i < inner * layout.count[loop]; ++i)
      offsets.push_back(offsets[i - inner] + layout.pitch[loop]);
  }
  return offsets;
}

// For each pair, a send to the right and then a receive from the left. Each item has a slot of
// memory, and its buffer starts a little way in, for negative pitches.
class List {
 public:
  static constexpr size_t kSlot = 250'000;
  static constexpr size_t kLead = 1000;

  // Bit 0 of `symmetric` is for the sends, and bit 1 for the receives.
  List(Trial& trial, std::vector<Pair> pairs, int distance, unsigned symmetric, uint64_t number)
      : trial_(trial),
        pairs_(std::move(pairs)),
        from_(trial.left(distance)),
        storage_(2 * pairs_.size() * kSlot) {
    for (size_t i = 0; i < 2 * pairs_.size(); ++i) {
      uint8_t* memory = (symmetric >> i % 2 & 1U) != 0 ? global_arena.data() : storage_.data();
      uint8_t* buffer = memory + i * kSlot + kLead;
      items_.push_back(i % 2 == 0 ? systole_sched_item_t{SYSTOLE_SCHED_SEND, trial.right(distance),
                                                         buffer, pairs_[i / 2].first}
                                  : systole_sched_item_t{SYSTOLE_SCHED_RECV, from_, buffer,
                                                         pairs_[i / 2].second});
    }
    std::vector<systole_sched_item_t> lent = items_;
    const systole_sched_list_t list{sizeof(systole_sched_item_t), lent.data(), lent.size(),
                                    kContext + 1 + number, swap_cards};
    handle_ = trial.call(&Module::list_create, &list);
    lent.assign(lent.size(), {});
  }
  ~List() { trial_.call(&Module::list_destroy, handle_); }
  List(const List&) = delete;
  List& operator=(const List&) = delete;

  size_t size() const { return items_.size(); }
  size_t reported() const { return std::ranges::count(reported_, true); }

  void begin_run(size_t seed) {
    seed_ = seed;
    started_ = 0;
    reported_.assign(size(), false);
    for (size_t i = 0; i < size(); ++i) std::memset(slot(i), 0, kSlot);
  }

  // A send's buffer gets its data only now, as from a pre hook.
  void start(size_t count) {
    for (size_t i = started_; i < started_ + count; ++i) {
      if (i % 2 != 0) trial_.require_bytes(slot(i), Bytes(kSlot), "before its item has started");
      if (i % 2 == 0) std::memcpy(slot(i), content(trial_.me, i).data(), kSlot);
    }
    trial_.call(&Module::list_start, handle_, started_, count);
    started_ += count;
  }

  // Judges each buffer as it is reported, and then spoils it.
  void poll() {
    std::vector<size_t> complete(size());
    int moved = 0;
    complete.resize(trial_.call(&Module::list_poll, handle_, complete.data(), &moved));
    for (const size_t i : complete) {
      trial_.require(i < started_ && !reported_[i], "item ", i,
                     " is reported twice, or before it has started");
      reported_[i] = true;
      if (i % 2 != 0) trial_.require_bytes(slot(i), delivery(i), "item ", i, " from PE ", from_);
      std::memset(slot(i), 0xff, kSlot);
    }
  }

  void wait() {
    trial_.wait([&] {
      if (reported() < started_) poll();
      return reported() == started_;
    });
  }

 private:
  uint8_t* slot(size_t i) const { return static_cast<uint8_t*>(items_[i].buffer) - kLead; }
  Bytes content(int pe, size_t i) const { return pattern(kSlot, seed_ * 5 + pe * 3 + i / 2); }

  Bytes delivery(size_t i) const {
    const Bytes sent = content(from_, i);
    const std::vector<ptrdiff_t> from = offsets_of(pairs_[i / 2].first);
    const std::vector<ptrdiff_t> to = offsets_of(pairs_[i / 2].second);
    Bytes image(kSlot);
    for (size_t byte = 0; byte < to.size(); ++byte)
      image[kLead + to[byte]] = sent[kLead + from[byte]];
    return image;
  }

  Trial& trial_;
  std::vector<Pair> pairs_;
  int from_;
  Bytes storage_;
  std::vector<systole_sched_item_t> items_;
  void* handle_ = nullptr;
  size_t seed_ = 0;
  size_t started_ = 0;
  std::vector<bool> reported_;
};

// Collective: for every kind of memory at either end. `number` tells the rules' contexts apart.
void each_list(Trial& trial, const std::vector<Pair>& pairs, uint64_t number,
               std::initializer_list<int> distances, const std::function<void(List&)>& use) {
  if (trial.entry(&Module::list_create) == nullptr) return;
  for (const int distance : distances) {
    for (unsigned symmetric = 0; symmetric < 4; ++symmetric) {
      List list(trial, pairs, distance, symmetric, number << 8U | distance << 2U | symmetric);
      use(list);
    }
  }
}

void run_twice(List& list) {
  for (size_t run = 0; run < 2; ++run) {
    list.begin_run(run);
    if (list.size() != 0) list.start(list.size());
    list.wait();
  }
}

std::vector<Pair> plain_pairs() {
  std::vector<Pair> pairs;
  for (const size_t bytes : {8, 200'001, 8, 0})
    pairs.emplace_back(in_one_run(bytes), in_one_run(bytes));
  return pairs;
}

void lists(Trial& trial) {
  each_list(trial, {}, 0, {1}, run_twice);
  each_list(trial, plain_pairs(), 1, {0, 1}, run_twice);
}

void list_layouts(Trial& trial) {
  each_list(trial,
            {{{0, 8, {30, 1, 1}, {24}}, in_one_run(240)},
             {in_one_run(120), {0, 5, {4, 3, 2}, {-7, 40, 200}}},
             {{0, 600, {10, 15, 1}, {700, 9000}}, {0, 9, {100, 100, 1}, {11, 1500}}}},
            2, {0, 1}, run_twice);
}

void list_completion(Trial& trial) {
  each_list(trial, plain_pairs(), 3, {1}, [&](List& list) {
    for (size_t run = 0; run < 2; ++run) {
      list.begin_run(run);
      trial.sync();
      for (size_t first = 0; first < list.size(); first += 2) {
        // PE 0 holds back until the others have started and polled, one pair at a time.
        if (trial.me != 0) list.start(2);
        for (int i = 0; trial.me != 0 && i < 3 && list.reported() < first + 2; ++i) list.poll();
        trial.sync();
        if (trial.me == 0) list.start(2);
        list.wait();
      }
    }
  });
}

constexpr Rule kRules[] = {
    {"transfers", "sends and receives move their bytes, in every run of a graph", transfers},
    {"copies", "a copy moves its blocks, and an empty graph completes", copies},
    {"reductions", "a reduce step is right for every type and operator, also in place", reductions},
    {"dependencies", "a step starts only after those that it waits for", dependencies},
    {"completion", "start does not block, and a run is complete only when all its steps are",
     completion},
    {"background", "progress alone completes runs, which their tags keep apart", background},
    {"lists", "the n-th send of a list reaches the n-th receive, in every run", lists},
    {"list_layouts", "the two ends of an item may have different layouts", list_layouts},
    {"list_completion", "a buffer is used only between its item's start and its one report",
     list_completion},
    {"threads", "threads may run different graphs at once", threads, true},
    {"wrong_size", "a packet of another size than its step ends the job", wrong_size, false, 1}};

}  // namespace sched
}  // namespace

constexpr std::span<const Rule> kSchedRules = sched::kRules;

}  // namespace systole::check
