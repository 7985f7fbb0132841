// coll [--seed N] [OPERATION]...: systole/coll.h against the serial reference, on random cases.
// Every PE draws the same cases. With no operation named, it takes them all.
#define SYSTOLE_NO_GENERICS
#include <sched.h>
#include <systole/coll.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "buffers.hpp"
#include "reference.hpp"

namespace {

// The largest buffer of a call that runs alone, and of one among several in flight.
constexpr size_t kLargest = 5 << 20;
constexpr size_t kLargestInFlight = 512 << 10;

// Members and others know the same about it, and so draw the same cases.
struct Team {
  shmem_team_t handle;
  int start, stride, size;

  int pe(int rank) const { return start + rank * stride; }
  int my_rank() const { return shmem_team_my_pe(handle); }
};

Team make_team(int start, int stride, int size) {
  return {split(SHMEM_TEAM_WORLD, start, stride, size), start, stride, size};
}

// The number of the latest call that this PE has started, which is what barriers are checked by.
uint64_t latest_started;

// One call on this PE, with its buffers.
class Call {
 public:
  Call(const Team& team, const Case& c, uint64_t number, Buffers& buffers)
      : team_(team), trial_(c), number_(number) {
    Random common(mix(c.seed, 1));
    Random own(mix(c.seed, 2 + c.rank));
    // A third of the cases are alike on all members. In the rest each chooses for itself, and in
    // half of those, only among the places that other PEs can address.
    const int style = common.pick(3);
    Random& random = style == 0 ? common : own;
    const size_t alignment = c.reduces() ? c.element_size : 1;
    const auto take = [&](Place place, size_t bytes) {
      const size_t skew = random.one_in(2) ? 0 : alignment * random.below(16);
      return buffers.take(place, bytes, skew, team.handle);
    };
    const auto dest_place = static_cast<Place>(random.pick(style == 1 ? 3 : 4));
    const auto source_place =
        style == 0 ? dest_place : static_cast<Place>(random.pick(style == 1 ? 3 : 4));
    Byte* dest_area = take(dest_place, trial_.dest_area_bytes());
    trial_.prepare(dest_area, take(source_place, trial_.source_area_bytes()));
    passes_null_ = own.one_in(2);
    late_ = own.one_in(c.op <= SYSTOLE_COLL_BARRIER ? c.members : 100);
    snprintf(where_, sizeof where_, "call %llu, %s to %s", static_cast<unsigned long long>(number),
             name_of(source_place), name_of(dest_place));
  }

  // Returns null if it was blocking.
  systole_request_t start(bool blocking) const {
    const Case& c = trial_.c;
    const Layout& to = trial_.dest_layout;
    const Layout& from = trial_.source_layout;
    // What only the root uses may be null elsewhere, as may the offsets of packed parts.
    void* dest = passes_null_ && !trial_.receives() ? nullptr : trial_.dest;
    const void* source = passes_null_ && !trial_.gives() ? nullptr : trial_.source;
    const size_t* dest_offsets = passes_null_ && c.packed ? nullptr : to.offsets.data();
    const size_t* source_offsets = passes_null_ && c.packed ? nullptr : from.offsets.data();
    const size_t bytes = c.count * c.element_size;

    if (late_) be_late();
    shmem_uint64_atomic_set(&latest_started, number_, me());
    shmem_quiet();
#define START(NAME, ...)                                                        \
  blocking ? (systole_##NAME(team_.handle __VA_OPT__(, ) __VA_ARGS__), nullptr) \
           : systole_i##NAME(team_.handle __VA_OPT__(, ) __VA_ARGS__)
    switch (c.op) {
      case SYSTOLE_COLL_WAIT_ALL: return START(wait_all, c.root);
      case SYSTOLE_COLL_BARRIER: return START(barrier);
      case SYSTOLE_COLL_BROADCAST: return START(broadcast, dest, source, bytes, c.root);
      case SYSTOLE_COLL_SCATTER: return START(scatter, dest, source, bytes, c.root);
      case SYSTOLE_COLL_GATHER: return START(gather, dest, source, bytes, c.root);
      case SYSTOLE_COLL_ALLGATHER: return START(allgather, dest, source, bytes);
      case SYSTOLE_COLL_ALLGATHERV:
        return START(allgatherv, dest, to.counts.data(), dest_offsets, source, c.element_size);
      case SYSTOLE_COLL_ALLTOALL: return START(alltoall, dest, source, bytes);
      case SYSTOLE_COLL_ALLTOALLS:
        return START(alltoalls, dest, source, c.dest_stride, c.source_stride, c.count,
                     c.element_size);
      case SYSTOLE_COLL_ALLTOALLV:
        return START(alltoallv, dest, to.counts.data(), dest_offsets, source, from.counts.data(),
                     source_offsets, c.element_size);
      case SYSTOLE_COLL_REDUCE:
        return START(reduce, dest, source, c.count, c.type, c.reduction, c.root);
      case SYSTOLE_COLL_ALLREDUCE:
        return START(allreduce, dest, source, c.count, c.type, c.reduction);
      case SYSTOLE_COLL_INSCAN: return START(inscan, dest, source, c.count, c.type, c.reduction);
      case SYSTOLE_COLL_EXSCAN: return START(exscan, dest, source, c.count, c.type, c.reduction);
    }
#undef START
    abort();
  }

  void verify() const {
    const Case& c = trial_.c;
    if (c.op > SYSTOLE_COLL_BARRIER) {
      trial_.verify(where_);
    } else if (c.op == SYSTOLE_COLL_BARRIER || c.rank == c.root) {
      for (int rank = 0; rank < c.members; rank++) {
        CHECK_THAT(shmem_uint64_atomic_fetch(&latest_started, team_.pe(rank)) >= number_,
                   "%s (%s) did not wait for rank %d", c.name, where_, rank);
      }
    }
  }

 private:
  const Team& team_;
  Trial trial_;
  uint64_t number_;
  bool passes_null_, late_;
  char where_[64];
};

void complete(systole_request_t request, bool by_testing) {
  if (by_testing) {
    while (!systole_test(&request)) sched_yield();
  } else {
    systole_wait(&request);
  }
  CHECK(request == nullptr && systole_test(&request));
  systole_wait(&request);
}

// Each call is started by the callback of the one before.
struct Chain {
  const std::deque<Call>& calls;
  uint64_t* finished;
  bool registering = false;

  void start_next() {
    systole_request_t request = calls[*finished].start(false);
    registering = true;
    systole_on_complete(request, [](void* chain) { static_cast<Chain*>(chain)->advance(); }, this);
    registering = false;
  }

  void advance() {
    CHECK_THAT(!registering, "a callback ran inside systole_on_complete");
    calls[*finished].verify();
    if (++*finished < calls.size()) start_next();
  }
};

class Tester {
 public:
  Tester(std::vector<systole_coll_op_t> ops, uint64_t seed)
      : ops_(std::move(ops)),
        random_(mix(seed, n_pes())),
        teams_{{SHMEM_TEAM_WORLD, 0, 1, n_pes()},
               make_team(n_pes() - 1, -1, n_pes() > 2 ? n_pes() - 1 : n_pes()),
               make_team(n_pes() % 2 == 0, 2, (n_pes() + 1) / 2)} {}

  void run() {
    for (systole_coll_op_t op : ops_) {
      check_sizes(op);
      if (op == SYSTOLE_COLL_WAIT_ALL) check_wait_all_holds_only_the_root();
      if (op == SYSTOLE_COLL_ALLREDUCE) check_floating_point_is_reproducible();
      if (op >= SYSTOLE_COLL_REDUCE) check_every_operator(op);
    }
    check_in_flight(12, kLargestInFlight);
    check_in_flight(12, kLargestInFlight);
    // More than a fixed set of slots is likely to hold.
    check_in_flight(150, 2048);
    for (const Team& team : teams_) check_callbacks(team);
  }

 private:
  const Team& any_team() { return teams_[random_.one_in(2) ? 0 : 1 + random_.below(2)]; }
  systole_coll_op_t any_op() { return ops_[random_.below(ops_.size())]; }

  // Parts have about `bytes`, but no buffer has much more than `largest`.
  Case draw(systole_coll_op_t op, const Team& team, size_t bytes, size_t largest) {
    Case c{.name = systole_coll_op_name(op), .op = op, .seed = random_.next()};
    c.members = team.size;
    c.rank = team.my_rank();
    c.root = random_.pick(team.size);
    if (c.reduces()) {
      do {
        c.type = static_cast<systole_type_t>(random_.pick(SYSTOLE_COMPLEX_DOUBLE + 1));
        c.reduction = static_cast<systole_reduction_t>(random_.pick(SYSTOLE_XOR + 1));
      } while (!systole_reduction_valid(c.reduction, c.type));
      c.element_size = systole_type_size(c.type);
    } else if (c.unequal() || op == SYSTOLE_COLL_ALLTOALLS) {
      constexpr size_t kSizes[] = {1, 2, 3, 4, 8, 16, 24};
      c.element_size = kSizes[random_.below(std::size(kSizes))];
      c.packed = !c.unequal() || random_.one_in(2);
    }
    if (op == SYSTOLE_COLL_ALLTOALLS) {
      c.dest_stride = 1 + random_.below(3);
      c.source_stride = 1 + random_.below(3);
      largest /= std::max(c.dest_stride, c.source_stride);
    }
    if (c.source_has_parts() || c.dest_has_parts()) largest /= team.size;
    c.count = (std::min(bytes, largest) + c.element_size - 1) / c.element_size;
    // On all members, on none, or on some.
    const int in_place = random_.pick(6);
    c.in_place = !c.exchanges() && (in_place == 0 || (in_place == 1 && mix(c.seed, c.rank) % 2));
    return c;
  }

  void run_alone(const Team& team, const Case& c) {
    const int how = random_.pick(4);
    calls_++;
    if (c.rank < 0) return;
    const Call call(team, c, calls_, buffers_);
    systole_request_t request = call.start(how < 2);
    if (how >= 2) complete(request, how == 3);
    call.verify();
    buffers_.release_all();
  }

  // Sizes from each power of two to the next: many where they are cheap, and the powers themselves,
  // where thresholds lie.
  void check_sizes(systole_coll_op_t op) {
    for (const Team& team : teams_) run_alone(team, draw(op, team, 0, 0));
    if (op <= SYSTOLE_COLL_BARRIER) {
      for (int i = 0; i < 30; i++) check_size(op, any_team(), 0);
      return;
    }
    for (size_t low = 1; low < 512 << 10; low *= 2) {
      const int draws = low < 8 << 10 ? 4 : 2;
      for (int i = 0; i < draws; i++) check_size(op, any_team(), low + random_.below(low));
      check_size(op, any_team(), 2 * low);
    }
    check_size(op, teams_[0], (1 << 20) + random_.below(2 << 20));
  }

  void check_size(systole_coll_op_t op, const Team& team, size_t bytes) {
    run_alone(team, draw(op, team, bytes, kLargest));
  }

  // Long enough for a vector loop and its remainder.
  void check_every_operator(systole_coll_op_t op) {
    for (int type = 0; type <= SYSTOLE_COMPLEX_DOUBLE; type++) {
      for (int reduction = 0; reduction <= SYSTOLE_XOR; reduction++) {
        if (!systole_reduction_valid(reduction, type)) continue;
        Case c = draw(op, teams_[0], 0, 0);
        c.type = static_cast<systole_type_t>(type);
        c.reduction = static_cast<systole_reduction_t>(reduction);
        c.element_size = systole_type_size(type);
        c.count = 1 + random_.below(600 / c.element_size);
        run_alone(teams_[0], c);
      }
    }
  }

  void add_call(std::deque<Call>& calls, const Team& team, size_t largest) {
    const systole_coll_op_t op = any_op();
    const Case c = draw(op, team, random_.size(static_cast<int>(std::bit_width(largest))), largest);
    calls_++;
    if (c.rank >= 0) calls.emplace_back(team, c, calls_, buffers_);
  }

  // Blocking calls come between the others, and each PE completes those in an order of its own.
  void check_in_flight(int count, size_t largest) {
    std::deque<Call> calls;
    std::vector<std::pair<const Call*, systole_request_t>> pending;
    for (int i = 0; i < count; i++) {
      const size_t before = calls.size();
      add_call(calls, any_team(), largest);
      const bool blocking = random_.one_in(count / 2);
      if (calls.size() == before) continue;
      systole_request_t request = calls.back().start(blocking);
      if (blocking) {
        calls.back().verify();
      } else {
        pending.emplace_back(&calls.back(), request);
      }
    }
    // OpenSHMEM's collectives take their place in the same sequence.
    shmem_barrier_all();
    Random own(mix(calls_, me()));
    while (!pending.empty()) {
      std::swap(pending[own.below(pending.size())], pending.back());
      complete(pending.back().second, own.one_in(3));
      pending.back().first->verify();
      pending.pop_back();
    }
    buffers_.release_all();
  }

  void check_callbacks(const Team& team) {
    static uint64_t finished;
    std::deque<Call> calls;
    for (int i = 0; i < 4; i++) add_call(calls, team, kLargestInFlight);
    if (calls.empty()) return;
    finished = 0;
    Chain chain{calls, &finished};
    chain.start_next();
    // Callbacks run in OpenSHMEM's waits as well as in systole_progress.
    if (me() % 2 == 0) shmem_uint64_wait_until(&finished, SHMEM_CMP_EQ, calls.size());
    while (finished < calls.size()) {
      if (!systole_progress()) sched_yield();
    }
    buffers_.release_all();
  }

  // Each PE arrives only once the one before it has left, and the root comes last. This hangs if
  // any PE but the root waits for another.
  static void check_wait_all_holds_only_the_root() {
    static int turn;
    for (int round = 1; round <= 2 * n_pes(); round++) {
      const int root = round % n_pes();
      shmem_barrier_all();
      if (right() != root) shmem_int_wait_until(&turn, SHMEM_CMP_EQ, round);
      if (round <= n_pes()) {
        systole_wait_all(SHMEM_TEAM_WORLD, root);
      } else {
        complete(systole_iwait_all(SHMEM_TEAM_WORLD, root), false);
      }
      if (me() != root) shmem_int_atomic_set(&turn, round, left());
    }
  }

  void check_floating_point_is_reproducible() {
    for (size_t count : {3, 100, 3'000, 150'000}) {
      const Place place = random_.one_in(2) ? Place::heap : Place::private_memory;
      const size_t drawn = count + random_.below(count / 3);
      check_same_bits<float>(SYSTOLE_SUM, drawn, place);
      check_same_bits<double>(count < 1000 ? SYSTOLE_PROD : SYSTOLE_SUM, drawn / 2, place);
      if (count < 10'000)
        check_same_bits<double>(random_.one_in(2) ? SYSTOLE_MIN : SYSTOLE_MAX, drawn, place);
    }
  }

  // Sums and products round differently in each order. Of zeros and NaNs, the order decides which
  // is the minimum. A different PE is late each time, in case the order follows their arrival.
  template <class T>
  void check_same_bits(systole_reduction_t reduction, size_t count, Place place) {
    const size_t bytes = count * sizeof(T);
    auto* source = reinterpret_cast<T*>(buffers_.take(place, bytes, 0, SHMEM_TEAM_WORLD));
    Byte* dest = buffers_.take(place, bytes, 0, SHMEM_TEAM_WORLD);
    Byte* first = buffers_.take(Place::heap, bytes, 0, SHMEM_TEAM_WORLD);
    Random own(mix(count, me()));
    const T specials[] = {0.0, -0.0, NAN};
    for (size_t i = 0; i < count; i++) {
      const uint64_t bits = own.next();
      source[i] = reduction >= SYSTOLE_MIN ? specials[bits % 3]
                                           : static_cast<T>(static_cast<int64_t>(bits) >> bits % 8);
    }
    for (int round = 0; round < 3; round++) {
      memset(dest, me() + round, bytes);
      if (me() == round % n_pes()) be_late();
      systole_allreduce(SHMEM_TEAM_WORLD, dest, source, count, type_of<T>(), reduction);
      if (round == 0) memcpy(first, dest, bytes);
      CHECK_THAT(memcmp(first, dest, bytes) == 0, "reduction %d of %zu, again", reduction, count);
    }
    shmem_barrier_all();
    shmem_getmem(dest, first, bytes, right());
    CHECK_THAT(memcmp(first, dest, bytes) == 0, "reduction %d of %zu, on PE %d", reduction, count,
               right());
    shmem_barrier_all();
    buffers_.release_all();
  }

  std::vector<systole_coll_op_t> ops_;
  Random random_;
  Buffers buffers_;
  Team teams_[3];
  uint64_t calls_ = 0;
};

systole_coll_op_t op_named(const char* name) {
  int op = 0;
  while (op < SYSTOLE_COLL_N_OPS && strcmp(systole_coll_op_name(op), name) != 0) op++;
  CHECK_THAT(op < SYSTOLE_COLL_N_OPS, "no operation is called %s", name);
  return static_cast<systole_coll_op_t>(op);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<systole_coll_op_t> ops;
  uint64_t seed = 0;
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "--seed") == 0 && i + 1 < argc) {
      seed = strtoull(argv[++i], nullptr, 10);
    } else {
      ops.push_back(op_named(argv[i]));
    }
  }
  if (ops.empty()) {
    for (int op = 0; op < SYSTOLE_COLL_N_OPS; op++)
      ops.push_back(static_cast<systole_coll_op_t>(op));
  }

  shmem_init();
  Tester(ops, seed).run();

  // Nothing waits for this one, so its callback falls to shmem_finalize.
  int callbacks = 0;
  systole_on_complete(
      systole_ibarrier(SHMEM_TEAM_WORLD), [](void* count) { ++*static_cast<int*>(count); },
      &callbacks);
  shmem_finalize();
  CHECK(callbacks == 1);
  return checks_done();
}
