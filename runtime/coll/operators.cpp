// Reductions and scans with the program's own operator. Modules know only the predefined ones, so
// these are built on an allgather while they are small, and else on packets.
#include <systole/coll.h>

#include <cmath>
#include <cstring>
#include <memory_resource>
#include <systole/mca/support/reduce.hpp>

#include "runtime/coll/channel.hpp"
#include "runtime/core/arguments.hpp"

namespace systole {
namespace {

constexpr size_t kMostGathered = 4 << 10;  // from all members together
constexpr size_t kChunk = 256 << 10;
constexpr size_t kAlignment = 64;
// Mixed into a team's id, it makes a context that no other layer uses.
constexpr uint64_t kContext = 0x6f70'6572'6174'6f72;

class Reduction {
 public:
  Reduction(const char* function, shmem_team_t team, systole_coll_op_t kind, systole_operator_t op,
            int root = 0)
      : function_(function),
        runtime_(running(function)),
        team_(runtime_.teams().get(function, team)),
        kind_(kind),
        op_(op),
        root_(root) {
    check_pe(function, team_, root, "the root");
    if (op.combine == nullptr) fail(function, "the operator's combine is NULL");
    if (op.element_size == 0) fail(function, "the operator's element_size is 0");
  }

  void run(void* dest, const void* source, size_t count) {
    const size_t bytes = saturated(count, op_.element_size);
    check(dest, source, bytes);
    const TraceSpan span(runtime_.trace(Layer::kCollectives), function_, -1, bytes);
    tag_ = team_.agree_on({function_,
                           {count, op_.element_size, static_cast<uint64_t>(root_)},
                           kind_ == SYSTOLE_COLL_REDUCE ? describe_rooted : describe});
    if (bytes == 0) return;
    if (bytes <= kMostGathered / static_cast<size_t>(size())) return gather(dest, source, count);

    const size_t step = std::min(count, std::max<size_t>(kChunk / op_.element_size, 1));
    std::pmr::monotonic_buffer_resource memory;
    mine_ = memory.allocate(step * op_.element_size, kAlignment);
    theirs_ = memory.allocate(step * op_.element_size, kAlignment);
    for (size_t first = 0; first < count; first += step) {
      count_ = std::min(step, count - first);
      bytes_ = count_ * op_.element_size;
      const size_t offset = first * op_.element_size;
      std::memcpy(mine_, static_cast<const char*>(source) + offset, bytes_);
      void* part = has_result() ? static_cast<char*>(dest) + offset : nullptr;
      kind_ >= SYSTOLE_COLL_INSCAN ? scan(part) : reduce(part);
    }
  }

 private:
  static std::string describe(const CollectiveCall& call) {
    return cat(counted(call.words[0], "element"), " of ", counted(call.words[1], "byte"));
  }
  static std::string describe_rooted(const CollectiveCall& call) {
    return cat(describe(call), ", root ", call.words[2]);
  }

  int rank() const { return team_.view.rank; }
  int size() const { return team_.view.size; }
  bool has_result() const {
    return kind_ == SYSTOLE_COLL_REDUCE ? rank() == root_
                                        : kind_ != SYSTOLE_COLL_EXSCAN || rank() != 0;
  }

  void check(const void* dest, const void* source, size_t bytes) const {
    if (bytes > PTRDIFF_MAX) fail(function_, "the size of source overflows");
    if (bytes == 0) return;
    const auto check_one = [&](const char* what, const void* buffer) {
      check_not_null(function_, what, buffer);
      if (runtime_.devices().in_use() && runtime_.devices().holds(buffer))
        fail(function_, what, " is device memory, and the operator runs on the host");
      runtime_.memory().check_bounds(function_, what, buffer, bytes);
    };
    check_one("source", source);
    if (!has_result()) return;
    check_one("dest", dest);
    const auto to = reinterpret_cast<uintptr_t>(dest);
    const auto from = reinterpret_cast<uintptr_t>(source);
    if (to != from && to < from + bytes && from < to + bytes)
      fail(function_, "dest and source overlap, but are not the same");
  }

  void collective(systole_coll_op_t op, void* dest, const void* source, size_t bytes) const {
    systole_coll_request_t request{.op = op,
                                   .function = function_,
                                   .dest = dest,
                                   .source = source,
                                   .count = bytes,
                                   .element_size = 1};
    team_.router->run(request);
  }

  void gather(void* dest, const void* source, size_t count) const {
    const size_t bytes = count * op_.element_size;
    alignas(kAlignment) std::array<char, kMostGathered> all;
    collective(SYSTOLE_COLL_ALLGATHER, all.data(), source, bytes);
    if (!has_result()) return;
    const int end = kind_ == SYSTOLE_COLL_INSCAN   ? rank() + 1
                    : kind_ == SYSTOLE_COLL_EXSCAN ? rank()
                                                   : size();
    for (size_t member = 1; member < static_cast<size_t>(end); ++member)
      op_.combine(all.data(), &all.at(member * bytes), count, op_.user);
    std::memcpy(dest, all.data(), bytes);
  }

  // Sends `mine_` and receives `theirs_`, each if there is such a rank.
  void exchange(int64_t to, int64_t from) const {
    std::array<systole_channel_request_t, 2> packets{{{.done = 1}, {.done = 1}}};
    for (const bool sends : {false, true}) {
      const int64_t peer = sends ? to : from;
      if (peer < 0 || peer >= size()) continue;
      systole_channel_request_t& packet = packets.at(sends ? 1 : 0);
      packet = {.peer = team_.pe_of(static_cast<int>(peer)),
                .context = team_.view.id ^ kContext,
                .tag = tag_,
                .buffer = sends ? mine_ : theirs_,
                .bytes = bytes_,
                .function = function_};
      const systole_channel_module_t& channel = runtime_.modules().channel(packet.peer);
      (sends ? channel.send : channel.recv)(&packet);
    }
    for (systole_channel_request_t& packet : packets) {
      if (!is_done(packet)) wait_for_packet(runtime_, packet);
    }
  }

  // A binomial tree to rank 0, which keeps the order.
  void reduce(void* dest) {
    for (int64_t distance = 1; distance < size(); distance *= 2) {
      if (rank() / distance % 2 != 0) {
        exchange(rank() - distance, -1);
        break;
      }
      if (rank() + distance >= size()) continue;
      exchange(-1, rank() + distance);
      op_.combine(mine_, theirs_, count_, op_.user);
    }
    if (kind_ == SYSTOLE_COLL_ALLREDUCE)
      return collective(SYSTOLE_COLL_BROADCAST, dest, mine_, bytes_);
    if (root_ != 0) exchange(rank() == 0 ? root_ : -1, rank() == root_ ? 0 : -1);
    if (dest != nullptr) std::memcpy(dest, root_ != 0 ? theirs_ : mine_, bytes_);
  }

  // Hillis and Steele, 1986.
  void scan(void* dest) {
    for (int64_t distance = 1; distance < size(); distance *= 2) {
      exchange(rank() + distance, rank() - distance);
      if (rank() < distance) continue;
      op_.combine(theirs_, mine_, count_, op_.user);
      std::swap(mine_, theirs_);
    }
    if (kind_ == SYSTOLE_COLL_EXSCAN) exchange(rank() + 1, rank() - 1);
    if (dest != nullptr) std::memcpy(dest, kind_ == SYSTOLE_COLL_EXSCAN ? theirs_ : mine_, bytes_);
  }

  const char* function_;
  Runtime& runtime_;
  Team& team_;
  systole_coll_op_t kind_;
  systole_operator_t op_;
  int root_;
  uint64_t tag_ = 0;

  // The present chunk.
  void* mine_ = nullptr;
  void* theirs_ = nullptr;
  size_t count_ = 0;
  size_t bytes_ = 0;
};

template <class T, bool kLargest>
systole_operator_t locating() {
  using Located = SYSTOLE_LOCATED(T);
  const auto combine = [](void* left, const void* right, size_t count, void* /*user*/) {
    for (size_t i = 0; i < count; ++i) {
      Located& a = static_cast<Located*>(left)[i];
      const Located& b = static_cast<const Located*>(right)[i];
      const auto beats = [](T x, T y) {
        return (kLargest ? y < x : x < y) || (std::isnan(y) && !std::isnan(x));
      };
      if (beats(b.value, a.value) || (!beats(a.value, b.value) && b.location < a.location)) a = b;
    }
  };
  return {combine, sizeof(Located), nullptr};
}

template <bool kLargest>
systole_operator_t locating(const char* function, systole_type_t type) {
  if (systole_reduction_valid(SYSTOLE_MIN, type) == 0)
    fail(function, "type ", type, " has no order; see systole/types.h");
  if (type >= SYSTOLE_HALF) fail(function, "half and bfloat16 have no form with a location");
  return [&]<size_t... kType>(std::index_sequence<kType...>) {
    return std::array{locating<std::tuple_element_t<kType, support::reduce::Types>, kLargest>()...}
        .at(type);
  }(std::make_index_sequence<SYSTOLE_LONG_DOUBLE + 1>());
}

}  // namespace
}  // namespace systole

using namespace systole;

void systole_reduce_with(shmem_team_t team, void* dest, const void* source, size_t count,
                         systole_operator_t op, int root) {
  Reduction(__func__, team, SYSTOLE_COLL_REDUCE, op, root).run(dest, source, count);
}

void systole_allreduce_with(shmem_team_t team, void* dest, const void* source, size_t count,
                            systole_operator_t op) {
  Reduction(__func__, team, SYSTOLE_COLL_ALLREDUCE, op).run(dest, source, count);
}

void systole_inscan_with(shmem_team_t team, void* dest, const void* source, size_t count,
                         systole_operator_t op) {
  Reduction(__func__, team, SYSTOLE_COLL_INSCAN, op).run(dest, source, count);
}

void systole_exscan_with(shmem_team_t team, void* dest, const void* source, size_t count,
                         systole_operator_t op) {
  Reduction(__func__, team, SYSTOLE_COLL_EXSCAN, op).run(dest, source, count);
}

systole_operator_t systole_minloc(systole_type_t type) { return locating<false>(__func__, type); }
systole_operator_t systole_maxloc(systole_type_t type) { return locating<true>(__func__, type); }
