// Checks of the results against the edges. Both are collective, and give all PEs the same answer.
#pragma once

#include "contrib/apps/graph/search.hpp"

namespace graph {

// Calls is_right(index, neighbour, value) for each neighbour of each vertex, with the neighbour's
// value.
template <class T, class Check>
bool holds_on_all_edges(const Graph& graph, const std::vector<T>& values, const Check& is_right) {
  struct Note {
    uint32_t index;
    Vertex from;
    T value;
  };
  bool holds = true;
  systole::Mailbox<Note> notes(SHMEM_TEAM_WORLD, [&](const Note& note) {
    holds &= is_right(note.index, note.from, note.value);
  });
  for (uint32_t index = 0; index < graph.size(); ++index) {
    for (const Vertex& to : graph.neighbours(index))
      notes.send(to.pe, {to.index, graph.vertex(index), values[index]});
  }
  notes.drain();
  return holds;
}

inline bool on_all_pes(bool holds) {
  return systole::allreduce(SHMEM_TEAM_WORLD, holds, std::logical_and());
}

// No edge skips a level or leaves the tree, and each parent is a neighbour one level up.
inline bool is_breadth_first(const Graph& graph, const Tree& tree, Id root) {
  std::vector<bool> has_parent(graph.size());
  bool holds =
      holds_on_all_edges(graph, tree.level, [&](uint32_t index, Vertex from, int64_t there) {
        const int64_t here = tree.level[index];
        if (from == tree.parent[index] && there == here - 1) has_parent[index] = true;
        return (here == Tree::kUnreached) == (there == Tree::kUnreached) && here <= there + 1;
      });
  for (uint32_t index = 0; index < graph.size(); ++index) {
    const int64_t level = tree.level[index];
    holds &= graph.id(index) == root
                 ? level == 0
                 : level == Tree::kUnreached || (level > 0 && has_parent[index]);
  }
  return on_all_pes(holds);
}

// No edge joins two labels, and a search from the vertices that are labels reaches all.
inline bool are_components(const Graph& graph, const std::vector<Vertex>& labels,
                           Progress& progress) {
  const bool holds = holds_on_all_edges(
      graph, labels,
      [&](uint32_t index, Vertex /*from*/, Vertex there) { return labels[index] == there; });
  std::vector<uint32_t> roots;
  for (uint32_t index = 0; index < graph.size(); ++index) {
    if (labels[index] == graph.vertex(index)) roots.push_back(index);
  }
  const Tree forest = search(graph, roots, progress);
  return on_all_pes(holds && std::ranges::count(forest.level, Tree::kUnreached) == 0);
}

}  // namespace graph
