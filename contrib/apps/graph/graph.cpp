#include "contrib/apps/graph/graph.hpp"

#include <algorithm>
#include <systole/mailbox.hpp>

#include "contrib/apps/common/app.hpp"

namespace graph {
namespace {

struct Arc {
  auto operator<=>(const Arc&) const = default;

  Id from, to;
};

int owner_of(Id id) {
  return static_cast<int>((app::mix(static_cast<uint64_t>(id)) >> 32U) * shmem_n_pes() >> 32U);
}

// Each edge at the owners of both its ends, in order.
std::vector<Arc> collect_arcs(const std::function<void(const EdgeSink&)>& edges) {
  std::vector<Arc> arcs;
  systole::Mailbox<Arc> box(SHMEM_TEAM_WORLD, [&](const Arc& arc) { arcs.push_back(arc); });
  edges([&](Id a, Id b) {
    box.send(owner_of(a), {a, b});
    box.send(owner_of(b), {b, a});
  });
  box.drain();
  std::ranges::sort(arcs);
  arcs.erase(std::unique(arcs.begin(), arcs.end()), arcs.end());
  return arcs;
}

}  // namespace

Graph::Graph(const std::function<void(const EdgeSink&)>& edges) : pe_(shmem_my_pe()) {
  const std::vector<Arc> arcs = collect_arcs(edges);
  size_t count = 0;
  for (const auto& [from, to] : arcs) {
    if (ids_.empty() || ids_.back() != from) {
      ids_.push_back(from);
      starts_.push_back(count);
    }
    if (from != to) ++count;
  }
  starts_.push_back(count);
  if (ids_.size() >= UINT32_MAX) app::fail("a PE has more than 2^32 vertices; use more PEs");

  // Each vertex tells its neighbours where it is kept.
  struct Introduction {
    Id to;
    Vertex from;
  };
  neighbours_.resize(count);
  std::vector<size_t> next = starts_;
  systole::Mailbox<Introduction> box(SHMEM_TEAM_WORLD, [&](const Introduction& it) {
    neighbours_[next[index_of(it.to)]++] = it.from;
  });
  uint32_t index = 0;
  for (const auto& [from, to] : arcs) {
    if (ids_[index] != from) ++index;
    if (from != to) box.send(owner_of(to), {to, vertex(index)});
  }
  box.drain();
}

uint32_t Graph::index_of(Id id) const {
  const auto found = std::ranges::lower_bound(ids_, id);
  return found != ids_.end() && *found == id ? static_cast<uint32_t>(found - ids_.begin()) : size();
}

}  // namespace graph
