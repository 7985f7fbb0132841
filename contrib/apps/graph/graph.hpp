// An undirected graph whose vertices are spread over the PEs.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace graph {

// What the input calls a vertex.
using Id = int64_t;
using EdgeSink = std::function<void(Id, Id)>;

// Where a vertex is kept.
struct Vertex {
  auto operator<=>(const Vertex&) const = default;

  int pe;
  uint32_t index;
};

// This PE's vertices, each with its neighbours. Repeated edges and loops are dropped.
class Graph {
 public:
  // Collective. `edges` gives this PE's part of the input to the sink.
  explicit Graph(const std::function<void(const EdgeSink&)>& edges);

  uint32_t size() const { return static_cast<uint32_t>(ids_.size()); }
  Vertex vertex(uint32_t index) const { return {pe_, index}; }
  Id id(uint32_t index) const { return ids_[index]; }
  // size() if it is not here.
  uint32_t index_of(Id id) const;
  std::span<const Vertex> neighbours(uint32_t index) const {
    return std::span(neighbours_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
  }

 private:
  int pe_;
  std::vector<Id> ids_;  // rising
  std::vector<size_t> starts_;
  std::vector<Vertex> neighbours_;
};

}  // namespace graph
