// A square matrix cut into tiles, which are stored by rows.
#pragma once

#include <cblas.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "contrib/apps/common/app.hpp"

namespace dense {

// A corner of a matrix.
struct View {
  double* data;
  int pitch;

  double* row(int i) const { return data + static_cast<ptrdiff_t>(i) * pitch; }
  View at(int i, int j) const { return {row(i) + j, pitch}; }
};

struct Tiling {
  Tiling(uint64_t matrix_size, uint64_t tile_size)
      : size(static_cast<int>(matrix_size)),
        tile(static_cast<int>(std::min(tile_size, matrix_size))) {}

  int size;
  int tile;
  int count = app::divide_up(size, tile);  // along each side; the last may be smaller
  // An odd number of cache lines, so that a column spreads over all the cache's sets.
  int pitch = tile < 64 ? tile : (app::divide_up(tile, 8) | 1) * 8;

  int begin(int i) const { return i * tile; }
  int extent(int i) const { return std::min(tile, size - begin(i)); }
  size_t doubles(int rows) const { return static_cast<size_t>(rows) * static_cast<size_t>(pitch); }
  size_t bytes(int rows) const { return doubles(rows) * sizeof(double); }
  View view(void* data) const { return {static_cast<double*>(data), pitch}; }

  // Tile (i, j) of the random matrix with this seed.
  void fill(double* data, int i, int j, uint64_t seed) const {
    for (int row = 0; row < extent(i); ++row) {
      uint64_t index = app::mix(seed) + static_cast<uint64_t>(begin(i) + row) * size + begin(j);
      std::generate_n(view(data).row(row), extent(j), [&] { return app::uniform(index++); });
    }
  }

  // Adds tile (i, j)'s share of a matrix's product with x.
  void add_product(const double* data, int i, int j, const std::vector<double>& x,
                   std::vector<double>& sum) const {
    cblas_dgemv(CblasRowMajor, CblasNoTrans, extent(i), extent(j), 1, data, pitch, &x[begin(j)], 1,
                1, &sum[begin(i)], 1);
  }
};

// Each entry is from 0.5 to 1 in size, so that no column of a matrix goes unchecked.
inline std::vector<double> probe_vector(int size, uint64_t seed) {
  std::vector<double> x(size);
  uint64_t index = app::mix(seed);
  for (double& entry : x) {
    const double value = app::uniform(--index);
    entry = value + std::copysign(0.5, value);
  }
  return x;
}

inline double norm(const std::vector<double>& x) {
  return cblas_dnrm2(static_cast<int>(x.size()), x.data(), 1);
}

inline double relative_distance(std::vector<double> found, const std::vector<double>& wanted) {
  cblas_daxpy(static_cast<int>(found.size()), -1, wanted.data(), 1, found.data(), 1);
  return norm(found) / norm(wanted);
}

}  // namespace dense
