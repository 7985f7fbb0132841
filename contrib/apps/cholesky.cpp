// systole-cholesky: the tile Cholesky factorization A = L L', with a VDP for each tile.
//
// The tiles of row i of L flow to the right along that row, and from its diagonal tile down column
// i. Tile (i, j) is updated with each pair that meets there, and then becomes L(i, j) itself.
#include <systole/dataflow.hpp>

#include "contrib/apps/dense/driver.hpp"
#include "contrib/apps/dense/triangle.hpp"

namespace {

using namespace systole::dataflow;

// Tiles at the edges lack some channels, so each of these rows has one slot or none.
struct TileVdp {
  void operator()(Self self, Ins<double> left, Ins<double> above, Outs<double> right,
                  Outs<double> below) const {
    const int i = self[0];
    const int j = self[1];
    const auto pass_on = [](const Outs<double>& out, const Packet<double>& tile) {
      if (out.size() != 0) out[0].push(tile);
    };
    const Packet<double> from_above = i > j ? above[0].pop() : Packet<double>();
    if (from_above) pass_on(below, from_above);
    const Outs<double>& onwards = i > j ? right : below;

    if (self.firings_left() > 1) {
      const Packet<double> from_left = left[0].pop();
      pass_on(onwards, from_left);
      matrix.update(i, j, from_left.data(), from_above.data());
      if (self.firings_left() == 2) left[0].off();
    } else {
      i > j ? matrix.solve(i, j, from_above.data()) : matrix.factor(i);
      if (onwards.size() != 0) onwards[0].push(onwards[0].borrow(matrix.tile(i, j)));
    }
  }

  const dense::Triangle& matrix;
};

void build(Array& array, const dense::Triangle& matrix) {
  const int count = matrix.count();
  // A column's stream stays with each worker: the diagonal feeds the first tile of each, and a tile
  // the next of the same worker. So it reaches another process only once.
  std::vector<int> previous(count);
  std::vector<int> last(matrix.workers(), -1);
  for (int i = 0; i < count; ++i) previous[i] = std::exchange(last[matrix.owner(i)], i);

  using Node = decltype(array.add({}, 0, TileVdp{matrix}));
  std::vector<Node> before;
  for (int j = 0; j < count; ++j) {
    std::vector<Node> column;
    for (int i = j; i < count; ++i) {
      const bool feeds_below = i == j ? i + 1 < count : last[matrix.owner(i)] != i;
      // The leftmost tiles first, and of those the top ones: that is the critical path.
      const Node& tile = column.emplace_back(
          array.add({i, j}, j + 1, TileVdp{matrix},
                    {.name = i == j ? "diagonal" : "below",
                     .color = i == j ? 0xe15759 : 0x4e79a7,
                     .rows = {j > 0 ? 1 : 0, i > j ? 1 : 0, i > j ? 1 : 0, feeds_below ? 1 : 0},
                     .priority = i == j ? 1 : -j}));
      if (j > 0) array.connect(before[i - j + 1].out<0>(), tile.in<0>());
      if (i > j) array.connect(column[std::max(previous[i] - j, 0)].out<1>(), tile.in<1>());
    }
    before = std::move(column);
  }
}

bool run(std::span<char*> arguments) {
  dense::Options options;
  options.parse(arguments, "usage: oshrun -n PES systole-cholesky [OPTION]...");
  const uint64_t workers = options.threads * static_cast<uint64_t>(shmem_n_pes());
  const dense::Tiling tiling(
      options.size, options.tile > 0
                        ? options.tile
                        : std::clamp<uint64_t>(options.size / (4 * workers) / 64 * 64, 128, 384));
  dense::require_memory(tiling, 0.5 * (shmem_n_pes() + 1));
  dense::Triangle matrix(tiling, static_cast<int>(options.threads), options.seed);

  double best = INFINITY;
  double residual = 0;
  for (uint64_t repeat = 1; repeat <= options.repeat; ++repeat) {
    matrix.fill();
    // The time includes building the graph, as that of a task runtime would.
    best = std::min(best, app::seconds_for([&] {
                      Array array({.threads = static_cast<int>(options.threads),
                                   .mapping = [&](const Tuple& tile, int,
                                                  int) { return on_thread(matrix.owner(tile[0])); },
                                   .timeline = repeat == options.repeat ? options.trace : "",
                                   .balance = true});
                      // Packets only refer to tiles, and a whole row waits in a channel.
                      prt_vsa_high_water_set(array.get(), size_t{1} << 30U);
                      build(array, matrix);
                      array.run();
                    }));
    residual = app::worse(residual, matrix.residual());
  }
  return dense::report(options, tiling, std::pow(tiling.size, 3) / 3, best, residual);
}

}  // namespace

int main(int argc, char** argv) { return app::run_job(argc, argv, run); }
