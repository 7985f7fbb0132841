// systole-graph: breadth-first search and connected components, on mailboxes.
#include <cmath>

#include "contrib/apps/graph/checks.hpp"
#include "contrib/apps/graph/components.hpp"
#include "contrib/apps/graph/input.hpp"

namespace {

using namespace graph;

constexpr const char* kUsage =
    R"(usage: oshrun -n PES systole-graph [FILE] [OPTION]...
  FILE             an edge list or a Matrix Market file; without one, a Graph500 graph
  --scale S        the generated graph has 2^S vertex ids (default 18)
  --edge-factor E  and E times as many edges (default 16)
  --seed N         chooses them (default 1)
  --root ID        where the search starts (default: the vertex with the most neighbours)
  --repeat R       searches to time; the best is reported (default 3)
  --quiet          show no progress)";

struct Options {
  app::Words files;
  uint64_t scale = 18;
  uint64_t edge_factor = 16;
  uint64_t seed = 1;
  uint64_t root = UINT64_MAX;
  uint64_t repeat = 3;
  bool quiet = false;
};

int64_t total(int64_t mine) { return systole::allreduce(SHMEM_TEAM_WORLD, mine, systole::sum); }

Graph load(const Options& options, Progress& progress) {
  if (options.files.empty()) {
    const uint64_t edges = options.edge_factor << options.scale;
    constexpr double kBytesPerEdge = 64;
    app::require_memory(kBytesPerEdge * static_cast<double>(edges) / shmem_n_pes());
    progress.begin("generating the graph");
    return Graph([&](const EdgeSink& sink) {
      generate(options.scale, edges, options.seed, sink, progress);
    });
  }
  EdgeFile file(options.files[0]);
  progress.begin("reading the graph");
  Graph graph([&](const EdgeSink& sink) { file.read(sink, progress); });
  file.check();
  return graph;
}

Id busiest_vertex(const Graph& graph) {
  systole::Located<int64_t> best{-1, 0};
  for (uint32_t index = 0; index < graph.size(); ++index)
    best = systole::maxloc(best, {std::ssize(graph.neighbours(index)), graph.id(index)});
  return systole::allreduce(SHMEM_TEAM_WORLD, best, systole::maxloc).location;
}

// Edges whose ends satisfy the condition.
int64_t count_edges(const Graph& graph, const auto& counts) {
  int64_t ends = 0;
  for (uint32_t index = 0; index < graph.size(); ++index)
    ends += counts(index) ? std::ssize(graph.neighbours(index)) : 0;
  return total(ends) / 2;
}

bool run_search(const Graph& graph, Id root, uint64_t repeat, Progress& progress) {
  std::vector<uint32_t> roots;
  if (graph.index_of(root) != graph.size()) roots.push_back(graph.index_of(root));
  progress.begin("searching");
  Tree tree;
  double best = INFINITY;
  for (uint64_t i = 0; i < repeat; ++i)
    best = std::min(best, app::seconds_for([&] { tree = search(graph, roots, progress); }));
  const int64_t traversed =
      count_edges(graph, [&](uint32_t index) { return tree.level[index] != Tree::kUnreached; });
  app::report("root", std::to_string(root));
  app::report("reached", std::to_string(total(graph.size() -
                                              std::ranges::count(tree.level, Tree::kUnreached))));
  app::report("depth", std::to_string(tree.depth));
  app::report("search_seconds", best, 6);
  app::report("traversed_edges_per_second", static_cast<double>(traversed) / best);
  progress.begin("checking the search");
  return is_breadth_first(graph, tree, root);
}

bool run_components(const Graph& graph, Progress& progress) {
  progress.begin("finding the components");
  std::vector<Vertex> labels;
  const double seconds = app::seconds_for([&] { labels = components(graph); });
  std::vector<int64_t> sizes(graph.size());
  systole::Mailbox<uint32_t> members(SHMEM_TEAM_WORLD, [&](uint32_t label) { ++sizes[label]; });
  for (const Vertex& label : labels) members.send(label.pe, label.index);
  members.drain();
  const int64_t largest = sizes.empty() ? 0 : std::ranges::max(sizes);
  app::report("components", std::to_string(total(graph.size() - std::ranges::count(sizes, 0))));
  app::report("largest_component",
              std::to_string(systole::allreduce(SHMEM_TEAM_WORLD, largest, systole::max)));
  app::report("components_seconds", seconds, 6);
  progress.begin("checking the components");
  return are_components(graph, labels, progress);
}

bool run(std::span<char*> arguments) {
  Options options;
  options.files = app::parse(
      arguments, kUsage,
      {app::number("--scale", options.scale, 1, 42),
       app::number("--edge-factor", options.edge_factor, 1, 1 << 20),
       app::number("--seed", options.seed), app::number("--root", options.root, 0, INT64_MAX),
       app::number("--repeat", options.repeat, 1), app::toggle("--quiet", options.quiet)},
      app::Operands::kAnywhere);
  if (options.files.size() > 1) app::stop(app::kMisused, "give one file at most");
  Progress progress(options.quiet);
  const Graph graph = load(options, progress);
  const Id root =
      options.root == UINT64_MAX ? busiest_vertex(graph) : static_cast<Id>(options.root);
  if (total(graph.index_of(root) != graph.size() ? 1 : 0) == 0)
    app::stop(app::kMisused, app::cat("--root ", root, " is on no edge of the graph"));

  app::report("pes", shmem_n_pes());
  app::report("vertices", std::to_string(total(graph.size())));
  app::report("edges", std::to_string(count_edges(graph, [](uint32_t) { return true; })));
  const bool is_search_right = run_search(graph, root, options.repeat, progress);
  return run_components(graph, progress) && is_search_right;
}

}  // namespace

int main(int argc, char** argv) { return app::run_job(argc, argv, run); }
