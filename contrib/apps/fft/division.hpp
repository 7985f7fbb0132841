// The ways to divide a 3D grid among PEs, and the choice between them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "contrib/apps/common/app.hpp"

namespace fft {

enum Axis : unsigned { X, Y, Z };
using Triple = std::array<uint64_t, 3>;

struct Box {
  Triple begin{}, end{};

  uint64_t extent(unsigned axis) const { return end[axis] - begin[axis]; }
  bool empty() const { return extent(X) == 0 || extent(Y) == 0 || extent(Z) == 0; }
  double points() const {
    return static_cast<double>(extent(X) * extent(Y)) * static_cast<double>(extent(Z));
  }
  Box operator&(const Box& other) const {
    Box common;
    for (const Axis axis : {X, Y, Z}) {
      common.begin[axis] = std::max(begin[axis], other.begin[axis]);
      common.end[axis] = std::max(common.begin[axis], std::min(end[axis], other.end[axis]));
    }
    return common;
  }
};

// Each axis cut into parts. Blocks cut all three axes, pencils two, and slabs one.
struct Division {
  Triple parts;
  Axis slowest = X;               // in memory, where z is always the fastest
  std::vector<Axis> transformed;  // while the grid is divided in this way

  // PE 0 has the largest box, and PEs beyond the last part have an empty one.
  Box box(const Triple& grid, int pe) const {
    Box result;
    auto rest = static_cast<uint64_t>(pe);
    for (const Axis axis : {Z, Y, X}) {
      const uint64_t part = rest % parts[axis];
      rest /= parts[axis];
      result.begin[axis] = app::divide_up(part * grid[axis], parts[axis]);
      result.end[axis] = app::divide_up((part + 1) * grid[axis], parts[axis]);
    }
    return rest == 0 ? result : Box{};
  }
};

// The divisions that a forward transform goes through.
using Decomposition = std::vector<Division>;

inline Decomposition slabs(uint64_t pes) {
  return {{{pes, 1, 1}, X, {Z, Y}}, {{1, pes, 1}, Y, {X}}};
}

inline Decomposition pencils(uint64_t rows, uint64_t columns) {
  return {{{rows, columns, 1}, X, {Z}}, {{rows, 1, columns}, X, {Y}}, {{1, rows, columns}, Y, {X}}};
}

// The busiest PE's time, in units of transforming one point along one axis. Moving a point takes
// about one unit, and each peer a few microseconds.
inline double cost(const Decomposition& decomposition, const Triple& grid) {
  constexpr double kPerPeer = 1000;
  double total = 0;
  for (size_t i = 0; i < decomposition.size(); ++i) {
    const Division& division = decomposition[i];
    total += division.box(grid, 0).points() *
             static_cast<double>(division.transformed.size() + (i > 0 ? 1 : 0));
    if (i == 0) continue;
    // The axis that has just been made whole comes from all who had a part of it.
    const Axis joined = division.transformed.front();
    total +=
        kPerPeer * static_cast<double>(std::min(decomposition[i - 1].parts[joined], grid[joined]));
  }
  return total;
}

// Pencils may leave PEs idle: 31 PEs do better as 5 x 6 than as 31 x 1 on a small grid.
inline Decomposition cheapest(const Triple& grid, uint64_t pes, bool allow_slabs) {
  Decomposition best = allow_slabs ? slabs(pes) : pencils(pes, 1);
  for (uint64_t rows = 1; rows <= pes; ++rows) {
    const Decomposition candidate = pencils(rows, pes / rows);
    if (cost(candidate, grid) < cost(best, grid)) best = candidate;
  }
  return best;
}

// A block for every PE, with the least surface, as a simulation would want for its halos.
inline Division blocks(const Triple& grid, uint64_t pes) {
  const auto surface = [&](const Triple& parts) {
    const Box box = Division{parts}.box(grid, 0);
    return box.extent(X) * box.extent(Y) + (box.extent(X) + box.extent(Y)) * box.extent(Z);
  };
  Triple best{pes, 1, 1};
  for (uint64_t x = pes; x > 0; --x) {
    if (pes % x != 0) continue;
    for (uint64_t y = pes / x; y > 0; --y) {
      const Triple parts{x, y, pes / x / y};
      if (pes / x % y == 0 && surface(parts) < surface(best)) best = parts;
    }
  }
  return {best};
}

inline std::string to_text(const Triple& triple) {
  return app::cat(triple[X], "x", triple[Y], "x", triple[Z]);
}

}  // namespace fft
