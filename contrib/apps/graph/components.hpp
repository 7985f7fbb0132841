// Connected components, by a union-find whose forest is spread over the PEs. A vertex's parent is
// never larger than itself, so unions may run in any order (Rem's algorithm, with splicing).
#pragma once

#include <systole/coll.hpp>
#include <systole/mailbox.hpp>

#include "contrib/apps/graph/graph.hpp"

namespace graph {

struct Link {
  uint32_t index;  // at the receiver
  Vertex other;
};

inline void unite_all(const Graph& graph, std::vector<Vertex>& parent) {
  // `other` is the smaller of the two.
  systole::Mailbox<Link> unions(SHMEM_TEAM_WORLD, [&](const Link& link) {
    const Vertex above = parent[link.index];
    const auto [low, high] = std::minmax(above, link.other);
    parent[link.index] = low;
    if (above != graph.vertex(link.index) && low != high) unions.send(high.pe, {high.index, low});
  });
  for (uint32_t index = 0; index < graph.size(); ++index) {
    for (const Vertex& to : graph.neighbours(index)) {
      if (graph.vertex(index) < to) unions.send(to.pe, {to.index, graph.vertex(index)});
    }
  }
  unions.drain();
}

// Collective. For each vertex, the smallest of its component.
inline std::vector<Vertex> components(const Graph& graph) {
  std::vector<Vertex> parent;
  parent.reserve(graph.size());
  for (uint32_t index = 0; index < graph.size(); ++index) parent.push_back(graph.vertex(index));
  unite_all(graph, parent);

  // Each vertex asks for its parent's parent, until all point at roots.
  int changed = 0;
  systole::Mailbox<Link> answers(SHMEM_TEAM_WORLD, [&](const Link& link) {
    if (std::exchange(parent[link.index], link.other) != link.other) changed = 1;
  });
  systole::Mailbox<Link> questions(SHMEM_TEAM_WORLD, [&](const Link& link) {
    answers.send(link.other.pe, {link.other.index, parent[link.index]});
  });
  do {
    changed = 0;
    for (uint32_t index = 0; index < graph.size(); ++index)
      questions.send(parent[index].pe, {parent[index].index, graph.vertex(index)});
    questions.drain();
  } while (systole::allreduce(SHMEM_TEAM_WORLD, changed, systole::max) != 0);
  return parent;
}

}  // namespace graph
