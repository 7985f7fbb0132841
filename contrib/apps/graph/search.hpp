// Breadth-first search, a level at a time. docs/tutorials/mailboxes.md explains it.
#pragma once

#include <systole/coll.hpp>
#include <systole/mailbox.hpp>

#include "contrib/apps/graph/graph.hpp"
#include "contrib/apps/graph/progress.hpp"

namespace graph {

struct Tree {
  static constexpr int64_t kUnreached = -1;

  std::vector<int64_t> level;  // by vertex
  std::vector<Vertex> parent;
  int64_t depth = 0;
};

// Collective. `frontier` has this PE's roots.
inline Tree search(const Graph& graph, std::vector<uint32_t> frontier, Progress& progress) {
  Tree tree{std::vector(graph.size(), Tree::kUnreached), std::vector<Vertex>(graph.size())};
  for (const uint32_t root : frontier) tree.level[root] = 0;

  struct Visit {
    uint32_t index;
    Vertex from;
  };
  std::vector<uint32_t> next;
  systole::Mailbox<Visit> visits(SHMEM_TEAM_WORLD, [&](const Visit& visit) {
    if (tree.level[visit.index] != Tree::kUnreached) return;
    tree.level[visit.index] = tree.depth + 1;
    tree.parent[visit.index] = visit.from;
    next.push_back(visit.index);
  });

  for (;; ++tree.depth) {
    for (const uint32_t index : frontier) {
      for (const Vertex& to : graph.neighbours(index))
        visits.send(to.pe, {to.index, graph.vertex(index)});
    }
    visits.drain();
    frontier = std::exchange(next, {});
    const size_t found = systole::allreduce(SHMEM_TEAM_WORLD, frontier.size(), systole::sum);
    if (found == 0) return tree;
    progress.update("level ", tree.depth + 1, " has ", found, " vertices");
  }
}

}  // namespace graph
