#include "runtime/dataflow/graph.hpp"

#include "framework/util/text.hpp"
#include "runtime/dataflow/drawing.hpp"
#include "runtime/dataflow/tuple.hpp"

namespace systole::prt {
namespace {

std::string node_id(const int* tuple) { return cat("\"", tuple_text(tuple), "\""); }

std::string node_label(const Vdp& vdp) {
  std::string label;
  if (vdp.name) {
    // Graphviz gives a backslash a meaning, such as the node's name for \N.
    for (const char byte : as_markup(*vdp.name)) label.append(byte == '\\' ? 2 : 1, byte);
    label += "\\n";
  }
  return label + tuple_text(vdp.tuple);
}

bool is_dark(int color) {
  const auto part = [&](unsigned shift) { return (static_cast<unsigned>(color) >> shift) & 0xffU; };
  return 3 * part(16) + 6 * part(8) + part(0) < 1280;
}

}  // namespace

void write_graph(const Array& array, const Group& group, const char* path) {
  std::vector<std::string> clusters(static_cast<size_t>(array.workers()));
  std::string edges;
  for (Vdp* vdp : array.vdps.all()) {
    clusters[static_cast<size_t>(vdp->place)] +=
        cat("    ", node_id(vdp->tuple), " [label=\"", node_label(*vdp), "\", fillcolor=\"",
            color_text(vdp->color), is_dark(vdp->color) ? "\", fontcolor=white];\n" : "\"];\n");
    vdp->each_output([&](const Output& output) {
      const Channel* channel = output.channel;
      edges += cat("  ", node_id(channel->src_tuple), " -> ", node_id(channel->dst_tuple),
                   " [taillabel=", channel->src_slot, ", headlabel=", channel->dst_slot,
                   ", tooltip=\"up to ", channel->max_size, " bytes\"];\n");
    });
  }
  const int pe = group.pe_of(group.rank());
  std::string nodes;
  for (int worker = 0; worker < array.workers(); ++worker) {
    const std::string& cluster = clusters[static_cast<size_t>(worker)];
    if (cluster.empty()) continue;
    nodes += cat("  subgraph cluster_", pe, "_", worker, " {\n    label=\"PE ", pe, " ",
                 array.worker_name(worker), "\";\n", cluster, "  }\n");
  }
  // All nodes first: one that an edge names earlier would not be in its cluster.
  nodes = group.gather(std::move(nodes));
  edges = group.gather(std::move(edges));
  if (group.rank() != 0) return;
  DrawingFile("prt_vsa_graph_write", path)
      .write_and_close(cat("digraph array {\n  rankdir=LR;\n  color=gray;\n"
                           "  node [shape=box, style=\"filled,rounded\", fillcolor=white];\n"
                           "  edge [fontsize=9];\n",
                           nodes, edges, "}\n"));
}

}  // namespace systole::prt
