// The lower triangle of a symmetric positive definite matrix, whose rows of tiles are dealt to the
// job's threads, and the kernels that factor it.
#pragma once

#include <lapacke.h>
#include <sys/mman.h>

#include <memory>
#include <span>

#include "contrib/apps/dense/tiles.hpp"

namespace dense {

class Triangle {
 public:
  Triangle(const Tiling& tiling, int threads, uint64_t seed)
      : tiling_(tiling), threads_(threads), seed_(seed), x_(probe_vector(tiling.size, seed)) {
    size_t doubles = 0;
    for (int i = 0; i < tiling.count; ++i) {
      starts_.push_back(doubles);
      if (is_mine(i)) doubles += (i + 1) * tiling.doubles(tiling.extent(i));
    }
    constexpr size_t kLargePage = 2 << 20;
    const size_t bytes = (doubles * sizeof(double) / kLargePage + 1) * kLargePage;
    data_.reset(static_cast<double*>(std::aligned_alloc(kLargePage, bytes)));
    if (!data_) app::fail("out of memory");
    madvise(data_.get(), bytes, MADV_HUGEPAGE);
  }

  int count() const { return tiling_.count; }
  int workers() const { return threads_ * shmem_n_pes(); }
  // Back and forth from the bottom, as lower rows have more work.
  int owner(int i) const {
    const int place = (count() - 1 - i) % (2 * workers());
    return std::min(place, 2 * workers() - 1 - place);
  }
  std::span<double> tile(int i, int j) const {
    const size_t doubles = tiling_.doubles(tiling_.extent(i));
    return {data_.get() + starts_[i] + j * doubles, doubles};
  }

  // Tile (i, j) loses L(i, k) L(j, k)'.
  void update(int i, int j, const double* left, const double* above) const {
    const int pitch = tiling_.pitch;
    if (i == j) {
      cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, tiling_.extent(i), tiling_.tile, -1,
                  left, pitch, 1, tile(i, j).data(), pitch);
    } else {
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, tiling_.extent(i), tiling_.tile,
                  tiling_.tile, -1, left, pitch, above, pitch, 1, tile(i, j).data(), pitch);
    }
  }
  // Then it becomes L(i, j). Below the diagonal that takes L(j, j).
  void factor(int i) const {
    // By rows, the lower triangle is LAPACK's upper one.
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', tiling_.extent(i), tile(i, i).data(),
                            tiling_.pitch) != 0)
      app::fail("the matrix is not positive definite");
  }
  void solve(int i, int j, const double* diagonal) const {
    solve(tiling_.view(tile(i, j).data()), tiling_.extent(i),
          tiling_.view(const_cast<double*>(diagonal)), tiling_.tile);
  }

  // These two are collective.
  void fill() {
    a_times_x_.assign(tiling_.size, 0);
    each_tile([&](int i, int j, View view) {
      tiling_.fill(view.data, i, j, seed_);
      // Random entries have a norm of about 0.6 sqrt(size).
      for (int row = 0; row < tiling_.extent(i) && i == j; ++row)
        view.row(row)[row] += std::sqrt(tiling_.size) + 1;
      if (i == j) {
        cblas_dsymv(CblasRowMajor, CblasLower, tiling_.extent(i), 1, view.data, view.pitch,
                    &x_[tiling_.begin(i)], 1, 1, &a_times_x_[tiling_.begin(i)], 1);
      } else {
        tiling_.add_product(view.data, i, j, x_, a_times_x_);
        add_transposed(i, j, x_, a_times_x_);
      }
    });
    app::sum_over_pes(a_times_x_);
  }

  // L L' x must equal A x.
  double residual() {
    std::vector<double> half(tiling_.size);
    std::vector<double> whole(tiling_.size);
    each_tile([&](int i, int j, View view) {
      for (int row = 0; row < tiling_.extent(i) && i == j; ++row)
        std::fill(view.row(row) + row + 1, view.row(row) + tiling_.extent(i), 0);
      add_transposed(i, j, x_, half);
    });
    app::sum_over_pes(half);
    each_tile([&](int i, int j, View view) { tiling_.add_product(view.data, i, j, half, whole); });
    app::sum_over_pes(whole);
    return relative_distance(whole, a_times_x_);
  }

 private:
  bool is_mine(int i) const { return owner(i) / threads_ == shmem_my_pe(); }

  template <class Visit>
  void each_tile(const Visit& visit) const {
    for (int i = 0; i < count(); ++i) {
      for (int j = 0; j <= i && is_mine(i); ++j) visit(i, j, tiling_.view(tile(i, j).data()));
    }
  }

  void add_transposed(int i, int j, const std::vector<double>& x, std::vector<double>& sum) const {
    cblas_dgemv(CblasRowMajor, CblasTrans, tiling_.extent(i), tiling_.extent(j), 1,
                tile(i, j).data(), tiling_.pitch, &x[tiling_.begin(i)], 1, 1,
                &sum[tiling_.begin(j)], 1);
  }

  // By halves, because OpenBLAS multiplies much faster than it solves.
  static void solve(View tile, int rows, View diagonal, int columns) {
    constexpr int kNarrow = 64;
    if (columns <= kNarrow) {
      return cblas_dtrsm(CblasRowMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, rows,
                         columns, 1, diagonal.data, diagonal.pitch, tile.data, tile.pitch);
    }
    const int half = columns / 16 * 8;
    solve(tile, rows, diagonal, half);
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, rows, columns - half, half, -1, tile.data,
                tile.pitch, diagonal.row(half), diagonal.pitch, 1, tile.data + half, tile.pitch);
    solve(tile.at(0, half), rows, diagonal.at(half, half), columns - half);
  }

  Tiling tiling_;
  int threads_;
  uint64_t seed_;
  std::vector<double> x_, a_times_x_;
  std::vector<size_t> starts_;  // of each row
  std::unique_ptr<double, decltype(&std::free)> data_{nullptr, std::free};
};

}  // namespace dense
