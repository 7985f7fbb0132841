// One leader for each host takes part in the collective across the network, with whichever
// algorithm the rules give for a team of the leaders. The others talk only to their own host.
#include <algorithm>
#include <numeric>

#include "../rules.hpp"

namespace basic {
namespace {

// Some ranks of the team, as a team.
struct Group {
  void add(const Builder& b, int rank) {
    if (rank == b.rank) own = static_cast<int>(pes.size());
    if (rank == b.request.root) root = static_cast<int>(pes.size());
    pes.push_back(systole_coll_team_pe(b.request.team, rank));
  }

  std::vector<int> pes;
  int own = -1;
  int root = 0;  // the team's root if it is here, else the first
};

class Levels {
 public:
  explicit Levels(Builder& b) : b_(b), host_of_(b.config.hosts.of_rank) {
    const int own_host = host(b.rank);
    for (int rank = 0, seen = 0; rank < b.size; ++rank) {
      if (host(rank) == own_host) local_.add(b, rank);
      // The root leads its host, which saves a step.
      if (host(rank) == seen)
        leaders_.add(b, host(b.request.root) == seen++ ? b.request.root : rank);
    }
  }

  void barrier() {
    run(local_, {.op = SYSTOLE_COLL_WAIT_ALL}, kDest, kSource);
    run(leaders_, {.op = SYSTOLE_COLL_BARRIER}, kDest, kSource);
    spread(kDest, 0);
  }

  void broadcast() {
    run(leaders_, b_.request, kDest, kSource);
    // The root's dest may be its source, and a constant.
    run(local_, b_.request, kDest, b_.rank == b_.request.root ? kSource : kDest);
  }

  void reduce() {
    const bool has_dest = b_.request.op == SYSTOLE_COLL_ALLREDUCE || b_.rank == b_.request.root;
    const Place sum = has_dest || leaders_.own < 0 ? kDest : b_.temporary(b_.bytes);
    Request to_leader = b_.request;
    to_leader.op = SYSTOLE_COLL_REDUCE;
    run(local_, to_leader, sum, kSource);
    run(leaders_, b_.request, sum, sum);
    if (b_.request.op == SYSTOLE_COLL_ALLREDUCE) spread(kDest, b_.bytes);
  }

  // The leaders exchange the blocks host by host, and then put them in rank order.
  void allgather() {
    std::vector<size_t> counts(leaders_.pes.size());
    for (const int each : host_of_) counts[static_cast<size_t>(each)] += b_.bytes;
    std::vector<size_t> offsets(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), offsets.begin(), size_t{0});
    const size_t total = b_.bytes * static_cast<size_t>(b_.size);
    const bool in_order = std::ranges::is_sorted(host_of_);
    const Place by_host = in_order || leaders_.own < 0 ? kDest : b_.temporary(total);
    const Place own = by_host + offsets[static_cast<size_t>(host(b_.rank))];

    run(local_, {.op = SYSTOLE_COLL_GATHER, .count = b_.bytes, .element_size = 1}, own, kSource);
    const auto [least, most] = std::ranges::minmax(counts);
    run(leaders_,
        {.op = least == most ? SYSTOLE_COLL_ALLGATHER : SYSTOLE_COLL_ALLGATHERV,
         .count = most,
         .element_size = 1,
         .dest_counts = counts.data(),
         .dest_offsets = offsets.data()},
        by_host, own);
    for (int rank = 0; !in_order && leaders_.own >= 0 && rank < b_.size; ++rank) {
      size_t& next = offsets[static_cast<size_t>(host(rank))];
      b_.copy(kDest + b_.block_of(rank).offset, by_host + next, b_.bytes);
      next += b_.bytes;
    }
    b_.then();
    spread(kDest, total);
  }

 private:
  int host(int rank) const { return host_of_[static_cast<size_t>(rank)]; }

  void spread(Place data, size_t bytes) {
    run(local_, {.op = SYSTOLE_COLL_BROADCAST, .count = bytes, .element_size = 1}, data, data);
  }

  void run(const Group& group, Request request, Place dest, Place source) {
    if (group.own < 0) return;
    const systole_coll_team_t team{
        .size = static_cast<int>(group.pes.size()), .rank = group.own, .members = group.pes.data()};
    request.team = &team;
    request.root = group.root;
    Builder part(b_, request, dest, source);
    flat_schedule_for(b_.config.rules, request).build(part);
    b_.then();
  }

  Builder& b_;
  const std::vector<int>& host_of_;
  Group local_;
  Group leaders_;
};

}  // namespace

void build_two_level(Builder& b) {
  Levels levels(b);
  switch (b.request.op) {
    case SYSTOLE_COLL_BARRIER: levels.barrier(); break;
    case SYSTOLE_COLL_BROADCAST: levels.broadcast(); break;
    case SYSTOLE_COLL_ALLGATHER: levels.allgather(); break;
    default: levels.reduce();
  }
}

}  // namespace basic
