// Collectives, for any `Group` with a member `collective(Op, const Call&)`. Each thread has its
// own.
#pragma once

#include <array>
#include <chrono>
#include <thread>

#include "contrib/bench/harness/point.hpp"

namespace bench {

enum class Op {
  kWaitAll,
  kBarrier,
  kBroadcast,
  kScatter,
  kGather,
  kAllgather,
  kAllgatherv,
  kAlltoall,
  kAlltoalls,
  kAlltoallv,
  kReduce,
  kAllreduce,
  kInscan,
  kExscan
};

struct OpText {
  const char* name;
  const char* summary;
};

// In the order of Op.
constexpr std::array<OpText, 14> kOps = {{
    {"wait_all", "a root waits for all"},
    {"barrier", "all wait for all"},
    {"broadcast", "from a root"},
    {"scatter", "a block from a root to each PE"},
    {"gather", "a block from each PE to a root"},
    {"allgather", "a block from each PE to all"},
    {"allgatherv", "a block from each PE to all; odd PEs give half"},
    {"alltoall", "a block from each PE to each"},
    {"alltoalls", "a block from each PE to each, into every other double"},
    {"alltoallv", "a block from each PE to each; half between odd and even PEs"},
    {"reduce", "a sum of doubles, to a root"},
    {"allreduce", "a sum of doubles, to all"},
    {"inscan", "a running sum of doubles"},
    {"exscan", "a running sum of doubles, without the PE's own"},
}};

constexpr size_t kDestStride = 2;  // of alltoalls

// Counts and offsets are in doubles. The same ones apply to the source and to the dest.
struct Call {
  double* dest;
  double* source;
  size_t count;
  int root;
  const size_t* counts;
  const size_t* offsets;
};

template <class Group>
class Collective final : public Trial {
 public:
  Collective(const ThreadShare& share, Op op) : Trial(share), op_(op) {
    for (int pe = 0; pe < job.pes; ++pe) {
      const bool gives_half = (op == Op::kAllgatherv && pe % 2 != 0) ||
                              (op == Op::kAlltoallv && (pe + job.me) % 2 != 0);
      counts_.push_back(gives_half ? (count() + 1) / 2 : count());
      offsets_.push_back(static_cast<size_t>(pe) * count());
    }
    call_ = {dest, source, count(), job.pes - 1, counts_.data(), offsets_.data()};
  }

  // The root goes round, so that no PE can run ahead and hide the latency.
  void run(uint64_t first, uint64_t end) override {
    for (uint64_t i = first; i < end; ++i) {
      if (++call_.root == job.pes) call_.root = 0;
      if (rewrites) rewrite_source();
      group_.collective(op_, call_);
    }
  }

  bool is_right(uint64_t /*done*/) override {
    const bool is_root = job.me == call_.root;
    const size_t own = static_cast<size_t>(job.me) * count();
    switch (op_) {
      case Op::kWaitAll:
      case Op::kBarrier: return waits_for_a_latecomer();
      case Op::kBroadcast: return is_root || holds(0, count(), call_.root, 0);
      case Op::kScatter: return holds(0, count(), call_.root, own);
      case Op::kGather: return !is_root || holds_blocks(0, 1);
      case Op::kAllgather:
      case Op::kAllgatherv: return holds_blocks(0, 1);
      case Op::kAlltoall:
      case Op::kAlltoallv: return holds_blocks(own, 1);
      case Op::kAlltoalls: return holds_blocks(own, kDestStride);
      case Op::kReduce: return !is_root || holds_sum(job.pes);
      case Op::kAllreduce: return holds_sum(job.pes);
      case Op::kInscan: return holds_sum(job.me + 1);
      case Op::kExscan: return holds_sum(job.me);
    }
    return false;
  }

 private:
  // One store to each cache line takes it from the other cores' caches.
  void rewrite_source() {
    if ((op_ == Op::kBroadcast || op_ == Op::kScatter) && job.me != call_.root) return;
    const bool deals_out = op_ == Op::kScatter || (op_ >= Op::kAlltoall && op_ <= Op::kAlltoallv);
    const size_t length = count() * (deals_out ? counts_.size() : 1);
    for (size_t i = 0; i < length; i += 8) source[i] = pattern(job.me, i);
  }

  // The latecomer's delay begins after every other PE's clock has started.
  bool waits_for_a_latecomer() {
    constexpr std::chrono::duration<double> kDelay(2e-3);
    const double start = now();
    job.meet();
    if (job.me == (call_.root + 1) % job.pes) std::this_thread::sleep_for(kDelay);
    group_.collective(op_, call_);
    return now() - start > 0.9 * kDelay.count() || (op_ == Op::kWaitAll && job.me != call_.root);
  }

  bool holds_blocks(size_t from, size_t stride) const {
    for (size_t pe = 0; pe < counts_.size(); ++pe) {
      for (size_t i = 0; i < counts_[pe]; ++i) {
        if (dest[(offsets_[pe] + i) * stride] != pattern(static_cast<int>(pe), from + i)) {
          return false;
        }
      }
    }
    return true;
  }

  // Of the first so many PEs' sources.
  bool holds_sum(int pes) const {
    const double multiple = pes * (pes + 1.0) / 2;
    for (size_t i = 0; i < count(); ++i) {
      if (dest[i] != multiple * pattern(0, i)) return false;
    }
    return true;
  }

  const Op op_;
  Group group_{*this};
  std::vector<size_t> counts_;
  std::vector<size_t> offsets_;
  Call call_{};
};

template <class Group>
Benchmark collective(Op op, Memory memory) {
  const auto room = [op](size_t bytes, size_t pes) {
    if (op < Op::kScatter || op >= Op::kReduce) return bytes;
    return bytes * pes * (op == Op::kAlltoalls ? kDestStride : 1);
  };
  return {.name = kOps.at(static_cast<size_t>(op)).name,
          .family = "collectives",
          .summary = kOps.at(static_cast<size_t>(op)).summary,
          .memory = memory,
          .fixed_bytes = op <= Op::kBarrier ? std::optional<size_t>(0) : std::nullopt,
          .room = room,
          .make = maker<Collective<Group>>(op)};
}

}  // namespace bench
