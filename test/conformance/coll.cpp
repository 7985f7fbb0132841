// The rules of the coll framework. They call systole/coll.h, so that the runtime cuts requests to
// the module's limit and passes on what it does not offer, as it does for a program.
#include <systole/coll.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "test/conformance/arithmetic.hpp"
#include "test/conformance/contexts.hpp"
#include "test/conformance/on_device.hpp"

namespace systole::check {
namespace {
namespace coll {

using Module = systole_coll_module_t;

constexpr size_t kLargest = 40'000;  // elements in a block
constexpr size_t kMostPieces = 50;
constexpr size_t kGuard = 16;

systole_coll_properties_t offer_on(const Trial& trial, shmem_team_t team) {
  systole_coll_properties_t offer{trial.component.c_str(), 0, SIZE_MAX};
  trial.own<Module>().properties(systole_inspect_team(team), &offer);
  return offer;
}

bool reduces(int op) { return op >= SYSTOLE_COLL_REDUCE; }
bool is_rooted(int op) {
  return op == SYSTOLE_COLL_WAIT_ALL || op == SYSTOLE_COLL_REDUCE ||
         (op >= SYSTOLE_COLL_BROADCAST && op <= SYSTOLE_COLL_GATHER);
}
bool may_be_in_place(int op) { return op < SYSTOLE_COLL_ALLTOALL || reduces(op); }

struct Shape {
  int op;
  size_t count = 5;
  int root = 0;
  shmem_team_t team = SHMEM_TEAM_WORLD;
  bool in_place = false;
  uint8_t* memory = nullptr;  // symmetric or lent; else the buffers are private
  size_t seed = 0;
  Arithmetic arithmetic = {SYSTOLE_UINT32, SYSTOLE_SUM};
};

// The largest count, up to `wanted`, with which the module gets the request; -1 if there is none.
long count_served(const Trial& trial, const Shape& shape, size_t wanted) {
  const systole_coll_properties_t offer = offer_on(trial, shape.team);
  const size_t most = offer.max_bytes / shape.arithmetic.size();
  if ((offer.operations >> shape.op & 1U) == 0) return -1;
  if (trial.is_for_devices() && shape.op <= SYSTOLE_COLL_BARRIER) return -1;
  if (shape.op == SYSTOLE_COLL_ALLTOALLV && offer.max_bytes != SIZE_MAX) return -1;
  const bool splits = shape.op == SYSTOLE_COLL_BROADCAST || reduces(shape.op);
  return static_cast<long>(std::min(wanted, splits && most < wanted ? most * kMostPieces : most));
}

// One collective on this PE: its buffers, its start, and what it has to leave behind.
class Call {
 public:
  Call(Trial& trial, const Shape& shape)
      : trial_(trial),
        shape_(shape),
        size_(shmem_team_n_pes(shape.team)),
        rank_(shmem_team_my_pe(shape.team)),
        unit_(shape.arithmetic.size()) {
    const size_t room = room_for(shape, size_) / 2;
    if (shape.memory == nullptr) storage_.resize(2 * room);
    dest_ = shape.memory != nullptr ? shape.memory : storage_.data();
    source_ = dest_ + room;
    std::memset(dest_, 0, 2 * room);
    wanted_.resize(room);
    reduces(shape.op) ? plan_reduction() : plan_movement();
    const bool served = count_served(trial, shape, shape.count) == static_cast<long>(shape.count);
    trial.note_served(served);
    if (served && trial.is_for_devices()) on_device_.emplace(Bytes(dest_, dest_ + 2 * room), true);
  }

  static size_t room_for(const Shape& shape, int size) {
    const bool is_strided = shape.op == SYSTOLE_COLL_ALLTOALLS;
    return 2 * (size * (is_strided ? 3 : 1) * (shape.count + 1) * shape.arithmetic.size() + kGuard);
  }

  void run() { call<true>(); }
  void start() { request_ = call<false>(); }
  bool test() { return systole_test(&request_) != 0; }
  systole_request_t& request() { return request_; }

  // Right at completion. Then it spoils both buffers, which are the caller's again.
  void judge(const char* when = "") {
    const std::string what =
        cat(when, systole_coll_op_name(shape_.op), " of ", shape_.count * unit_, " bytes on ",
            size_, " PEs", is_rooted(shape_.op) ? cat(" with root ", shape_.root) : "",
            shape_.in_place ? ", in place" : "");
    const size_t bytes = shape_.count * unit_;
    if (on_device_) {
      std::ranges::copy(on_device_->content(), dest_);
      on_device_->spoil();
    }
    if (shape_.op == SYSTOLE_COLL_EXSCAN && rank_ == 0) {
      shape_.arithmetic.require_identity(trial_, dest_, shape_.count, what);
    } else if (reduces(shape_.op) && (shape_.op != SYSTOLE_COLL_REDUCE || is_root())) {
      shape_.arithmetic.require(trial_, dest_, {wanted_.data(), wanted_.data() + bytes}, what);
    }
    if (reduces(shape_.op)) std::memcpy(wanted_.data(), dest_, bytes);
    trial_.require_bytes(dest_, wanted_, what);
    std::memset(dest_, 0xff, 2 * wanted_.size());
  }

 private:
  bool is_root() const { return rank_ == shape_.root; }

  void plan_reduction() {
    const Arithmetic& arithmetic = shape_.arithmetic;
    const int ranks = shape_.op == SYSTOLE_COLL_INSCAN   ? rank_ + 1
                      : shape_.op == SYSTOLE_COLL_EXSCAN ? rank_
                                                         : size_;
    Bytes result = arithmetic.operands(shape_.count, 0);
    for (int rank = 1; rank < ranks; ++rank)
      result = arithmetic.combine(result, arithmetic.operands(shape_.count, rank));
    std::ranges::copy(result, wanted_.data());
    if (shape_.in_place) source_ = dest_;
    std::ranges::copy(arithmetic.operands(shape_.count, rank_), source_);
  }

  // The elements that go from one rank to another, and where they lie at both ends.
  struct Part {
    size_t count, from, to;
  };

  Part part(int sender, int receiver) const {
    const size_t count = shape_.count;
    const size_t if_sent = sender == shape_.root ? count : 0;
    // Unequal parts, one of them empty, in reverse order and with gaps.
    const auto unequal = [&](int a, int b) { return count * (2 - (a + 2 * b) % 3) / 2; };
    const auto reversed = [&](int rank) { return (size_ - 1 - rank) * (count + 1); };
    switch (shape_.op) {
      case SYSTOLE_COLL_BROADCAST: return {if_sent, 0, 0};
      case SYSTOLE_COLL_SCATTER: return {if_sent, receiver * count, 0};
      case SYSTOLE_COLL_GATHER: return {receiver == shape_.root ? count : 0, 0, sender * count};
      case SYSTOLE_COLL_ALLGATHER: return {count, 0, sender * count};
      case SYSTOLE_COLL_ALLGATHERV: return {unequal(sender, 0), 0, reversed(sender)};
      case SYSTOLE_COLL_ALLTOALL:
      case SYSTOLE_COLL_ALLTOALLS: return {count, receiver * count, sender * count};
      case SYSTOLE_COLL_ALLTOALLV:
        return {unequal(sender, receiver), reversed(receiver), reversed(sender)};
      default: return {};
    }
  }

  void plan_movement() {
    const bool is_strided = shape_.op == SYSTOLE_COLL_ALLTOALLS;
    const auto source_of = [&](int rank) { return pattern(wanted_.size(), shape_.seed + rank); };
    std::ranges::copy(source_of(rank_), source_);
    for (int rank = 0; rank < size_; ++rank) {
      const Part in = part(rank, rank_);
      const Part out = part(rank_, rank);
      dest_counts_.push_back(in.count);
      dest_offsets_.push_back(in.to);
      source_counts_.push_back(out.count);
      source_offsets_.push_back(out.from);
      const Bytes theirs = in.count != 0 ? source_of(rank) : Bytes();
      for (size_t i = 0; i < in.count; ++i) {
        std::memcpy(&wanted_[(in.to + i) * (is_strided ? kDestStride : 1) * unit_],
                    &theirs[(in.from + i) * (is_strided ? kSourceStride : 1) * unit_], unit_);
      }
    }
    const Part own = part(rank_, rank_);
    if (!shape_.in_place || own.count == 0) return;
    if (shape_.op == SYSTOLE_COLL_SCATTER) {
      own_dest_ = source_ + own.from * unit_;
      wanted_.assign(wanted_.size(), 0);
    } else {
      source_ =
          static_cast<uint8_t*>(std::memcpy(dest_ + own.to * unit_, source_, own.count * unit_));
    }
  }

  template <bool kBlocks>
  systole_request_t call() {
    const auto either = [](auto blocking, auto nonblocking, auto... arguments) {
      if (!kBlocks) return nonblocking(arguments...);
      blocking(arguments...);
      return systole_request_t{};
    };
    uint8_t* const base = on_device_ ? on_device_->data() : dest_;
    uint8_t* const dest = base + (own_dest_ != nullptr ? own_dest_ - dest_ : 0);
    const uint8_t* const source = base + (source_ - dest_);
    const size_t count = shape_.count;
    const size_t bytes = count * unit_;
    const int root = shape_.root;
    const auto [type, reduction] = shape_.arithmetic;
#define CALL(name, ...) \
  either(systole_##name, systole_i##name, shape_.team __VA_OPT__(, ) __VA_ARGS__)
    switch (shape_.op) {
      case SYSTOLE_COLL_WAIT_ALL: return CALL(wait_all, root);
      case SYSTOLE_COLL_BARRIER: return CALL(barrier);
      case SYSTOLE_COLL_BROADCAST: return CALL(broadcast, dest, source, bytes, root);
      case SYSTOLE_COLL_SCATTER: return CALL(scatter, dest, source, bytes, root);
      case SYSTOLE_COLL_GATHER: return CALL(gather, dest, source, bytes, root);
      case SYSTOLE_COLL_ALLGATHER: return CALL(allgather, dest, source, bytes);
      case SYSTOLE_COLL_ALLGATHERV:
        return CALL(allgatherv, dest, dest_counts_.data(), dest_offsets_.data(), source, unit_);
      case SYSTOLE_COLL_ALLTOALL: return CALL(alltoall, dest, source, bytes);
      case SYSTOLE_COLL_ALLTOALLS:
        return CALL(alltoalls, dest, source, kDestStride, kSourceStride, count, unit_);
      case SYSTOLE_COLL_ALLTOALLV:
        return CALL(alltoallv, dest, dest_counts_.data(), dest_offsets_.data(), source,
                    source_counts_.data(), source_offsets_.data(), unit_);
      case SYSTOLE_COLL_REDUCE: return CALL(reduce, dest, source, count, type, reduction, root);
      case SYSTOLE_COLL_ALLREDUCE: return CALL(allreduce, dest, source, count, type, reduction);
      case SYSTOLE_COLL_INSCAN: return CALL(inscan, dest, source, count, type, reduction);
      default: return CALL(exscan, dest, source, count, type, reduction);
    }
#undef CALL
  }

  static constexpr size_t kDestStride = 3;
  static constexpr size_t kSourceStride = 2;

  Trial& trial_;
  Shape shape_;
  int size_;
  int rank_;
  size_t unit_;
  Bytes storage_;
  Bytes wanted_;
  std::optional<Placed> on_device_;  // the copy of both buffers that the module gets
  uint8_t* dest_ = nullptr;
  uint8_t* source_ = nullptr;
  uint8_t* own_dest_ = nullptr;  // of a scatter in place
  std::vector<size_t> dest_counts_, dest_offsets_, source_counts_, source_offsets_;
  systole_request_t request_ = nullptr;
};

void run_and_judge(Trial& trial, const Shape& shape, bool blocks) {
  Call call(trial, shape);
  blocks ? call.run() : call.start();
  systole_wait(&call.request());
  call.judge();
}

// One shape for each operation that the module offers, with at most this many elements.
std::vector<Shape> offered(const Trial& trial, Shape shape, size_t count) {
  std::vector<Shape> shapes;
  for (shape.op = 0; shape.op < SYSTOLE_COLL_N_OPS; ++shape.op) {
    const long served = count_served(trial, shape, count);
    shape.count = served;
    if (served >= 0) shapes.push_back(shape);
  }
  return shapes;
}

void properties(Trial& trial) {
  trial.note_served(true);
  const systole_coll_properties_t offer = offer_on(trial, SHMEM_TEAM_WORLD);
  trial.require(offer.operations != 0, "it offers no operation");
  for (const uint64_t value : {offer.operations, uint64_t{offer.max_bytes}}) {
    const uint64_t first = trial.gather(value).front();
    trial.require(value == first, "its offer has ", value, " where PE 0's has ", first);
  }
  for (const Shape& shape : offered(trial, {}, 1)) run_and_judge(trial, shape, true);
}

template <int kOp>
void holds_back(Trial& trial) {
  if (count_served(trial, {kOp}, 0) < 0) return;
  for (const int late : {0, trial.n_pes - 1}) {
    const int root = (late + 1) % trial.n_pes;
    const bool early = trial.leaves_early(late, [&] { Call(trial, {kOp, 0, root}).run(); });
    trial.require(!early || (kOp == SYSTOLE_COLL_WAIT_ALL && trial.me != root),
                  "early completion: it returned before PE ", late, " had come");
  }
}

template <int kOp>
void results(Trial& trial) {
  const long most = count_served(trial, {kOp}, kLargest);
  if (most < 0) return;
  const size_t limit = std::min(offer_on(trial, SHMEM_TEAM_WORLD).max_bytes / 4, kLargest - 1);
  size_t turn = 0;
  for (const size_t count : {size_t{0}, size_t{1}, size_t{7}, size_t{1031}, limit, limit + 1,
                             static_cast<size_t>(most)}) {
    // An operation that cannot be cut goes to the next module if it is over the limit.
    if (count > std::max<size_t>(most, limit + 1)) continue;
    for (unsigned way = 0; way < (count < kLargest / 2 ? 8U : 3U); ++way, ++turn) {
      Shape shape{.op = kOp,
                  .count = count,
                  .root = static_cast<int>(turn % trial.n_pes),
                  .in_place = (way & 1U) != 0 && may_be_in_place(kOp),
                  .seed = turn};
      if ((way & 2U) != 0 && Call::room_for(shape, trial.n_pes) <= kArenaBytes)
        shape.memory = global_arena.data();
      run_and_judge(trial, shape, (way & 4U) == (count % 2) * 4);
    }
  }
}

void operators(Trial& trial) {
  for (const Arithmetic& arithmetic : Arithmetic::all()) {
    for (const Shape& shape : offered(trial, {.arithmetic = arithmetic}, 67)) {
      if (reduces(shape.op)) run_and_judge(trial, shape, true);
    }
  }
}

// PE 0 starts only when the others have started and tested. It is the root where data comes from
// the root, and PE 1 is where data goes to it, so PE 1 always needs PE 0.
void completion(Trial& trial) {
  for (const size_t count : {size_t{3}, kLargest / 4}) {
    for (Shape shape : offered(trial, {}, count)) {
      const bool from_root = shape.op == SYSTOLE_COLL_BROADCAST || shape.op == SYSTOLE_COLL_SCATTER;
      shape.root = from_root ? 0 : 1;
      Call call(trial, shape);
      if (trial.me == 0) trial.sync();
      call.start();
      const bool needs_first = shape.op <= SYSTOLE_COLL_BARRIER ||
                               (shape.count != 0 && shape.op != SYSTOLE_COLL_ALLTOALLV);
      if (trial.me == 1 && needs_first) {
        trial.pass_time(0.001);
        trial.require(!call.test(), "early completion: ", systole_coll_op_name(shape.op),
                      " is done before PE 0 has started it");
      }
      const bool done = trial.me != 0 && call.test();
      if (done) call.judge("early completion: ");
      if (trial.me != 0) trial.sync();
      systole_wait(&call.request());
      if (!done) call.judge("at completion: ");
    }
  }
}

// Starts them all, and judges each as its callback comes, with nothing but progress calls.
void all_at_once(Trial& trial, const std::vector<Shape>& shapes) {
  std::deque<Call> calls;
  std::deque<std::atomic<int>> callbacks(shapes.size());
  for (const Shape& shape : shapes) calls.emplace_back(trial, shape).start();
  for (size_t i = 0; i < calls.size(); ++i) {
    systole_on_complete(
        calls[i].request(), [](void* count) { ++*static_cast<std::atomic<int>*>(count); },
        &callbacks[i]);
  }
  for (size_t i = calls.size(); i-- > 0;) {
    trial.wait([&] { return callbacks[i] != 0; });
    calls[i].judge();
  }
}

void in_flight(Trial& trial) {
  std::vector<Shape> shapes;
  for (size_t round = 0; round < 6; ++round) {
    const Shape base{.root = static_cast<int>(round % trial.n_pes), .seed = round};
    for (const Shape& shape : offered(trial, base, round % 3 == 1 ? 5000 : 4)) {
      shapes.push_back(shape);
      // Perhaps for another module, whose requests share the team's count.
      if (shapes.size() % 4 == 1) shapes.push_back({SYSTOLE_COLL_ALLREDUCE});
    }
  }
  all_at_once(trial, shapes);
}

// SHMEM_TEAM_INVALID for a PE that is not in it.
shmem_team_t split(int start, int stride, int size) {
  shmem_team_t team = SHMEM_TEAM_INVALID;
  shmem_team_split_strided(SHMEM_TEAM_WORLD, start, stride, size, nullptr, 0, &team);
  return team;
}

void teams(Trial& trial) {
  const int last = trial.n_pes - 1;
  for (int life = 0; life < 2; ++life) {
    const std::array made = {split(last, -1, trial.n_pes), split(0, 2, last / 2 + 1),
                             split(1, 1, last), split(last, 1, 1)};
    std::vector<Shape> shapes;
    // Each PE takes its teams in another order.
    for (size_t i = 0; i < made.size(); ++i) {
      shmem_team_t team = made.at((i + trial.me) % made.size());
      if (team == SHMEM_TEAM_INVALID) continue;
      const Shape base{.root = shmem_team_n_pes(team) - 1, .team = team};
      for (const Shape& shape : offered(trial, base, 9)) shapes.push_back(shape);
    }
    all_at_once(trial, shapes);
    for (shmem_team_t team : made) shmem_team_destroy(team);
  }
}

void lending(Trial& trial) {
  if (trial.own<Module>().lend == nullptr) return;
  for (Shape shape : offered(trial, {}, 3000)) {
    void* buffer = systole_borrow_buffer(shape.team, Call::room_for(shape, trial.n_pes));
    shape.memory = static_cast<uint8_t*>(buffer);
    run_and_judge(trial, shape, true);
    systole_return_buffer(shape.team, buffer);
  }
}

void threads(Trial& trial) {
  const std::array<shmem_team_t, Trial::kThreads> made = {split(0, 1, trial.n_pes),
                                                          split(0, 1, trial.n_pes)};
  trial.in_threads([&](int thread) {
    for (size_t round = 0; round < 6; ++round) {
      const Shape base{.team = made.at(thread), .seed = round + thread};
      for (const Shape& shape : offered(trial, base, round % 3 == 0 ? 5000 : 4))
        run_and_judge(trial, shape, round % 2 == 0);
    }
  });
  for (shmem_team_t team : made) shmem_team_destroy(team);
}

constexpr const char* kResults = "its result is right at any size, root and memory";

constexpr Rule kRules[] = {
    {"properties", "all members get the same offer, and what it offers runs", properties},
    {"wait_all", "the root returns only when all have come", holds_back<SYSTOLE_COLL_WAIT_ALL>},
    {"barrier", "nobody returns before all have come", holds_back<SYSTOLE_COLL_BARRIER>},
    {"broadcast", kResults, results<SYSTOLE_COLL_BROADCAST>},
    {"scatter", kResults, results<SYSTOLE_COLL_SCATTER>},
    {"gather", kResults, results<SYSTOLE_COLL_GATHER>},
    {"allgather", kResults, results<SYSTOLE_COLL_ALLGATHER>},
    {"allgatherv", kResults, results<SYSTOLE_COLL_ALLGATHERV>},
    {"alltoall", kResults, results<SYSTOLE_COLL_ALLTOALL>},
    {"alltoalls", kResults, results<SYSTOLE_COLL_ALLTOALLS>},
    {"alltoallv", kResults, results<SYSTOLE_COLL_ALLTOALLV>},
    {"reduce", kResults, results<SYSTOLE_COLL_REDUCE>},
    {"allreduce", kResults, results<SYSTOLE_COLL_ALLREDUCE>},
    {"inscan", kResults, results<SYSTOLE_COLL_INSCAN>},
    {"exscan", kResults, results<SYSTOLE_COLL_EXSCAN>},
    {"operators", "reductions and scans are right for every type and operator", operators},
    {"completion", "dispatch does not block, and a request is complete only when its buffers are",
     completion},
    {"in_flight", "many requests may be pending, and progress alone completes them", in_flight},
    {"teams", "it works on any team, and on several at once", teams},
    {"lending", "its collectives work on the memory that it lends", lending},
    {"threads", "threads may run collectives on different teams at once", threads, true}};

}  // namespace coll
}  // namespace

constexpr std::span<const Rule> kCollRules = coll::kRules;

}  // namespace systole::check
