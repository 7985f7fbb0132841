// coll/cuda: collectives on device buffers, over the channel. A transfer to or from a device takes
// microseconds to start, so each operation has as few rounds as it can.
#include <systole/mca/coll.h>

#include <algorithm>
#include <bit>

#include "common.hpp"

namespace staging {
namespace {

// A reduction is shared among no more members than get this much each.
constexpr size_t kSmallestSlice = size_t{256} << 10U;

// A larger one goes in passes, so that its scratch memory stays bounded.
constexpr size_t kLargestPass = size_t{32} << 20U;

struct DeviceCollectives {
  CopyQueues queues;
  Engine engine;
  std::mutex awaited_mutex;
  std::map<std::pair<const systole_coll_request_t*, int>, int> awaited;  // transfers by PE
};

DeviceCollectives* collectives = nullptr;

class Collective {
 public:
  explicit Collective(const systole_coll_request_t& request)
      : request_(request),
        size_(request.team->size),
        rank_(request.team->rank),
        block_(request.count * request.element_size),
        device_(device_of(request)),
        queue_(collectives->queues[device_]) {}

  Task run();

 private:
  static int device_of(const systole_coll_request_t& request) {
    const int device = devices().locate(request.dest);
    return device >= 0 ? device : devices().locate(request.source);
  }

  // Block or part `index` of a buffer, given the arrays and stride that the operation has for it.
  Rows part(const void* buffer, int index, const size_t* counts = nullptr,
            const size_t* offsets = nullptr, size_t stride = 1) const;
  Task with(Packet::Direction direction, int rank, Rows rows, uint64_t round);
  // One round, in which `from` gives what this member sends each rank and `to` where it receives
  // from each; either may be kNothing.
  template <class From, class To>
  Task exchange(uint64_t round, From from, To to);
  Task broadcast();
  Task combine();
  Task combine(size_t start, size_t count);

  const systole_coll_request_t& request_;
  const int size_, rank_;
  const size_t block_;
  const int device_;
  CopyQueue& queue_;
};

constexpr Rows kNothing{nullptr, 0, 0};

Rows Collective::part(const void* buffer, int index, const size_t* counts, const size_t* offsets,
                      size_t stride) const {
  const auto at = static_cast<size_t>(index);
  const size_t element = request_.element_size;
  void* first = const_cast<void*>(buffer);
  if (counts != nullptr)
    return {counts[at] != 0 ? advanced(first, offsets[at] * element) : first, counts[at] * element};
  if (request_.op != SYSTOLE_COLL_ALLTOALLS) return {advanced(first, at * block_), block_};
  return {advanced(first, at * block_ * stride), element, request_.count,
          static_cast<ptrdiff_t>(stride * element)};
}

Task Collective::with(Packet::Direction direction, int rank, Rows rows, uint64_t round) {
  const int pe = systole_coll_team_pe(request_.team, rank);
  const auto count_awaited = [&](int change) {
    const std::scoped_lock lock(collectives->awaited_mutex);
    const auto entry = collectives->awaited.try_emplace({&request_, pe}, 0).first;
    entry->second += change;
    if (entry->second == 0) collectives->awaited.erase(entry);
  };
  const Path path =
      path_to(request_.function, pe, request_.team->id ^ kCollectives, 2 * request_.tag + round);
  count_awaited(1);
  co_await transfer(direction, path, rows, queue_);
  count_awaited(-1);
}

template <class From, class To>
Task Collective::exchange(uint64_t round, From from, To to) {
  Tasks all;
  // Each member starts with another, so that no link gets all the traffic at once.
  for (int step = 1; step < size_; ++step) {
    const int sender = (rank_ + size_ - step) % size_;
    const int receiver = (rank_ + step) % size_;
    if (const Rows in = to(sender); in.count != 0)
      all.add(with(Packet::kReceive, sender, in, round));
    if (const Rows out = from(receiver); out.count != 0)
      all.add(with(Packet::kSend, receiver, out, round));
  }
  if (const Rows in = to(rank_), out = from(rank_); in.count != 0 && out.count != 0) {
    all.add(queue_.copy(in.first, out.first, {in.bytes, in.count, in.pitch, out.pitch}));
  }
  co_await all;
}

// A binomial tree.
Task Collective::broadcast() {
  const auto place = static_cast<unsigned>((rank_ - request_.root + size_) % size_);
  const auto size = static_cast<unsigned>(size_);
  const auto rank_at = [&](unsigned at) { return (static_cast<int>(at) + request_.root) % size_; };
  const Rows data = part(place == 0 ? request_.source : request_.dest, 0);
  if (place != 0) co_await with(Packet::kReceive, rank_at(place & (place - 1)), data, 0);
  Tasks all;
  for (unsigned step = (place == 0 ? std::bit_ceil(size) : place & -place) / 2; step != 0;
       step /= 2) {
    if (place + step < size) all.add(with(Packet::kSend, rank_at(place + step), data, 0));
  }
  all.add(queue_.copy(request_.dest, data.first, block_));
  co_await all;
}

Task Collective::combine() {
  const size_t step = kLargestPass / request_.element_size;
  for (size_t start = 0; start < request_.count; start += step)
    co_await combine(start, std::min(step, request_.count - start));
}

// Reductions and scans, in two rounds. The elements are cut into slices. The owner of each gathers
// all members' values for it, combines them in rank order with kernels, and hands out the results.
// So each byte crosses a link twice at most, and all members get the same bits.
Task Collective::combine(size_t start, size_t count) {
  const size_t element = request_.element_size;
  const auto members = static_cast<size_t>(size_);
  const size_t share = std::max((count + members - 1) / members, kSmallestSlice / element);
  const auto slice = [&](const void* buffer, int owner) {
    const size_t first = static_cast<size_t>(owner) * share;
    if (first >= count) return kNothing;
    return Rows{advanced(const_cast<void*>(buffer), (start + first) * element),
                std::min(share, count - first) * element};
  };
  const size_t mine = slice(request_.source, rank_).bytes;
  const bool exclusive = request_.op == SYSTOLE_COLL_EXSCAN;
  // A slot for each member, and for an exclusive scan one more, for the identity.
  const Buffer scratch(request_.function, device_, mine * (members + (exclusive ? 1 : 0)));
  const auto slot = [&](int index) {
    return mine == 0 ? kNothing
                     : Rows{advanced(scratch.data(), static_cast<size_t>(index) * mine), mine};
  };
  const auto sources = [&](int owner) { return slice(request_.source, owner); };
  co_await exchange(0, sources, slot);

  if (mine != 0) {
    systole_device_reduction_t step{slot(size_).first, nullptr,       nullptr,
                                    mine / element,    request_.type, request_.reduction};
    if (exclusive) devices().reduce(queue_.stream(), &step);
    for (int rank = 1; rank < size_; ++rank) {
      step.left = slot(rank - 1).first;
      step.right = step.dest = slot(rank).first;
      devices().reduce(queue_.stream(), &step);
    }
    co_await queue_.finish();
  }

  const auto gets_result = [&](int rank) {
    return request_.op != SYSTOLE_COLL_REDUCE || rank == request_.root;
  };
  const auto results = [&](int rank) {
    if (request_.op == SYSTOLE_COLL_INSCAN) return slot(rank);
    if (exclusive) return slot(rank == 0 ? size_ : rank - 1);
    return gets_result(rank) ? slot(size_ - 1) : kNothing;
  };
  const auto dests = [&](int owner) {
    return gets_result(rank_) ? slice(request_.dest, owner) : kNothing;
  };
  co_await exchange(1, results, dests);
}

Task Collective::run() {
  const systole_coll_op_t op = request_.op;
  if (op == SYSTOLE_COLL_BROADCAST) return broadcast();
  if (op >= SYSTOLE_COLL_REDUCE) return combine();
  const int root = request_.root;
  const auto from = [=, this](int rank) {
    switch (op) {
      case SYSTOLE_COLL_SCATTER: return rank_ == root ? part(request_.source, rank) : kNothing;
      case SYSTOLE_COLL_GATHER: return rank == root ? part(request_.source, 0) : kNothing;
      case SYSTOLE_COLL_ALLGATHER: return part(request_.source, 0);
      case SYSTOLE_COLL_ALLGATHERV:
        return Rows{const_cast<void*>(request_.source),
                    request_.dest_counts[rank_] * request_.element_size};
      default:
        return part(request_.source, rank, request_.source_counts, request_.source_offsets,
                    request_.source_stride);
    }
  };
  const auto to = [=, this](int rank) {
    if (op == SYSTOLE_COLL_SCATTER) return rank == root ? part(request_.dest, 0) : kNothing;
    if (op == SYSTOLE_COLL_GATHER && rank_ != root) return kNothing;
    return part(request_.dest, rank, request_.dest_counts, request_.dest_offsets,
                request_.dest_stride);
  };
  return exchange(0, from, to);
}

Task run_collective(systole_coll_request_t& request) {
  {
    Collective collective(request);
    co_await collective.run();
  }
  systole_coll_complete(&request);
}

constexpr systole_coll_module_t kCollModule = {
    .base = {.version = SYSTOLE_COLL_VERSION,
             .flags = SYSTOLE_MCA_DEVICE | SYSTOLE_MCA_CONCURRENT,
             .enable = []() -> const char* {
               collectives = new DeviceCollectives;
               return nullptr;
             },
             .progress = [] { return collectives->engine.advance() ? 1 : 0; }},
    .properties =
        [](const systole_coll_team_t*, systole_coll_properties_t* properties) {
          // All that have buffers.
          properties->operations = (1U << SYSTOLE_COLL_N_OPS) - (1U << SYSTOLE_COLL_BROADCAST);
        },
    .dispatch =
        [](systole_coll_request_t* request) {
          collectives->engine.start(run_collective(*request));
        },
    .awaits =
        [](systole_coll_request_t* request, int pe) {
          const std::scoped_lock lock(collectives->awaited_mutex);
          return collectives->awaited.contains({request, pe}) ? 1 : 0;
        }};

}  // namespace

STAGING_EXPORT STAGING_COMPONENT(coll) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "Collectives on device memory, with reductions by kernels",
    .priority = kPriority,
    .init = keep_services,
    .query = [](int*, const char**) { return &kCollModule.base; },
    .finalize = [] { delete std::exchange(collectives, nullptr); },
    .flags = SYSTOLE_MCA_DEVICE};

}  // namespace staging
