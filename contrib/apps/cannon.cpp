// systole-cannon: Cannon's matrix multiply, on a torus with one VDP for each tile of C.
//
// The VDP (i, j) starts with A(i, k) and B(k, j), for k = i + j modulo the tiles along a side. In
// each firing it passes its A to the left and its B up, and adds their product to its C.
#include <array>

#include "contrib/apps/common/app.hpp"
#include "contrib/apps/dense/devices.hpp"
#include "contrib/apps/dense/driver.hpp"

namespace {

class Cannon {
 public:
  // There are threads or devices, not both.
  Cannon(const dense::Options& options, const dense::Tiling& tiling, int devices,
         dense::Multiplier& multiplier)
      : tiling_(tiling),
        threads_(static_cast<int>(options.threads)),
        devices_(devices),
        x_(dense::probe_vector(tiling.size, options.seed)),
        multiplier_(multiplier) {
    for (int i = 0; i < side_; ++i) {
      for (int j = 0; j < side_; ++j) {
        if (worker(i, j) / local_workers_ != shmem_my_pe()) continue;
        Cell& cell =
            cells_.emplace_back(Cell{i, j, (i + j) % side_, worker(i, j) % local_workers_});
        cell.a.resize(tiling.doubles(tiling.extent(i)));
        cell.b.resize(tiling.doubles(tiling.extent(cell.k)));
        cell.c.resize(cell.a.size());
        tiling.fill(cell.a.data(), i, cell.k, 2 * options.seed);
        tiling.fill(cell.b.data(), cell.k, j, 2 * options.seed + 1);
      }
    }
    for (Cell& cell : cells_) {
      cell.first = {multiplier.place(cell.a, cell.worker), multiplier.place(cell.b, cell.worker)};
      cell.sum = multiplier.place(cell.c, cell.worker);
    }
  }

  // A run changes neither A nor B, and overwrites C.
  void prepare() {}

  prt_vsa_t* build() {
    prt_vsa_t* array = prt_vsa_new(threads_, devices_, this, [](int* tuple, void* store, int, int) {
      const auto& self = *static_cast<Cannon*>(store);
      return prt_mapping_t{self.devices_ > 0 ? PRT_LOCATION_DEVICE : PRT_LOCATION_HOST,
                           self.worker(tuple[0], tuple[1])};
    });
    for (Cell& cell : cells_) prt_vsa_vdp_insert(array, make_vdp(cell));
    return array;
  }

  // Freivalds' check: C x must equal A (B x).
  double residual() {
    std::vector<double> bx(tiling_.size);
    std::vector<double> abx(tiling_.size);
    std::vector<double> cx(tiling_.size);
    for (Cell& cell : cells_) {
      multiplier_.fetch(cell.c, cell.sum, cell.worker);
      tiling_.add_product(cell.c.data(), cell.i, cell.j, x_, cx);
      tiling_.add_product(cell.b.data(), cell.k, cell.j, x_, bx);
    }
    app::sum_over_pes(cx);
    app::sum_over_pes(bx);
    for (const Cell& cell : cells_) tiling_.add_product(cell.a.data(), cell.i, cell.k, bx, abx);
    app::sum_over_pes(abx);
    return dense::relative_distance(cx, abx);
  }

 private:
  enum Slot { kA, kB };
  static constexpr std::array kColors{0x00798c, 0xedae49};

  struct Cell {
    int i, j, k, worker;
    std::vector<double> a, b, c;
    // The same tiles, where the worker has them.
    std::array<double*, 2> first;
    double* sum;
  };

  // The torus is cut into bands, which are read column by column and dealt out in equal lengths. So
  // each worker has a nearly square patch, and few tiles cross from one to another.
  int worker(int i, int j) const {
    const int64_t top = i / band_ * band_;
    const int64_t height = std::min<int64_t>(band_, side_ - top);
    const int64_t position = top * side_ + j * height + (i - top);
    return static_cast<int>(position * workers_ / (int64_t{side_} * side_));
  }

  prt_vdp_t* make_vdp(Cell& cell) const {
    const int i = cell.i;
    const int j = cell.j;
    prt_vdp_t* vdp =
        prt_vdp_new(prt_tuple_new2(i, j), side_, fire, sizeof(Cell*), 2, 2, kColors[(i + j) % 2]);
    *static_cast<Cell**>(vdp->local_store) = &cell;
    prt_vdp_name_set(vdp, (i + j) % 2 == 0 ? "multiply, i + j even" : "multiply, i + j odd");
    const size_t bytes = tiling_.bytes(tiling_.tile);
    for (const Slot slot : {kA, kB}) {
      const auto along = [&](int steps) {
        return slot == kA ? dense::End{i, (j + steps) % side_, slot}
                          : dense::End{(i + steps) % side_, j, slot};
      };
      prt_channel_t* input = dense::channel(bytes, along(1), along(0));
      prt_channel_off(input);  // the first firing uses the VDP's own tiles
      prt_vdp_channel_insert(vdp, input, PRT_INPUT_CHANNEL, slot);
      prt_vdp_channel_insert(vdp, dense::channel(bytes, along(0), along(side_ - 1)),
                             PRT_OUTPUT_CHANNEL, slot);
    }
    return vdp;
  }

  static void fire(prt_vdp_t* vdp) {
    const auto& self = *static_cast<Cannon*>(vdp->global_store);
    const Cell& cell = **static_cast<Cell**>(vdp->local_store);
    const int step = self.side_ - vdp->counter;
    std::array<prt_packet_t*, 2> tiles{};
    for (const Slot slot : {kA, kB}) {
      if (step == 0) {
        tiles[slot] = prt_vdp_packet_new(
            vdp, (slot == kA ? cell.a : cell.b).size() * sizeof(double), cell.first[slot]);
        prt_vdp_channel_on(vdp, slot);
      } else {
        tiles[slot] = prt_vdp_channel_pop(vdp, slot);
      }
      // Before the product, so that the tile travels meanwhile.
      if (vdp->counter > 1) prt_vdp_channel_push(vdp, slot, tiles[slot]);
    }
    const dense::Tiling& tiling = self.tiling_;
    self.multiplier_.multiply(
        vdp, cell.worker,
        {tiling.extent(cell.i), tiling.extent(cell.j), tiling.extent((cell.k + step) % self.side_),
         tiling.pitch, static_cast<double*>(tiles[kA]->data), static_cast<double*>(tiles[kB]->data),
         step == 0 ? 0.0 : 1.0, cell.sum});
    for (prt_packet_t* tile : tiles) prt_vdp_packet_release(vdp, tile);
  }

  dense::Tiling tiling_;
  int side_ = tiling_.count;
  int threads_;
  int devices_;
  int local_workers_ = threads_ + devices_;
  int workers_ = local_workers_ * shmem_n_pes();
  int band_ = app::divide_up(side_, static_cast<int>(std::sqrt(workers_)));
  std::vector<double> x_;
  dense::Multiplier& multiplier_;
  std::vector<Cell> cells_;
};

// The largest tile up to `largest` whose VDPs the workers can share evenly, to within 5%.
uint64_t default_cannon_tile(uint64_t size, uint64_t workers, uint64_t largest) {
  constexpr uint64_t kSmallest = 64;
  for (uint64_t side = app::divide_up(size, largest);; ++side) {
    const uint64_t tile = app::divide_up(size, side);
    const uint64_t busiest = app::divide_up(side * side, workers);
    if (tile <= kSmallest || 100 * busiest * workers <= 105 * side * side) return tile;
  }
}

constexpr const char* kDeviceUsage = R"(
  --devices D   puts the VDPs on D devices in each PE, in place of threads
  --compare     also times one product of the whole matrices on one device)";

bool run_cannon(std::span<char*> arguments) {
  dense::Options options;
  uint64_t devices = 0;
  bool compare = false;
  options.parse(
      arguments, "usage: oshrun -n PES systole-cannon [OPTION]...", kDeviceUsage,
      {app::number("--devices", devices, 0, INT16_MAX), app::toggle("--compare", compare)});
  if (compare && devices == 0) app::stop(app::kMisused, "--compare needs --devices");
  if (devices > 0) {
    const auto fewest = static_cast<uint64_t>(app::min_over_pes(systole_device_count()));
    if (devices > fewest) {
      app::stop(app::kMisused, "--devices is " + std::to_string(devices) +
                                   ", but the device component " + systole_device_component() +
                                   " gives a PE " + std::to_string(fewest));
    }
    options.threads = 0;
  }

  // Larger tiles gain nothing more. A GPU needs far larger ones than a core to reach its peak.
  const uint64_t largest = devices > 0 ? 4096 : 1024;
  const uint64_t workers = (options.threads + devices) * static_cast<uint64_t>(shmem_n_pes());
  const dense::Tiling tiling(
      options.size,
      options.tile > 0 ? options.tile : default_cannon_tile(options.size, workers, largest));
  dense::require_memory(tiling, 3);
  const double flops = 2 * std::pow(tiling.size, 3);
  const auto multiply = [&](dense::Multiplier& multiplier) {
    Cannon cannon(options, tiling, static_cast<int>(devices), multiplier);
    return dense::measure(cannon, options, tiling, flops);
  };
  if (devices == 0) {
    dense::Multiplier on_host;
    return multiply(on_host).correct;
  }

  dense::DeviceMultiplier on_devices(static_cast<int>(devices), tiling.tile);
  // First, while the device's memory is free. The extra call warms it up.
  const double single = compare && shmem_my_pe() == 0
                            ? on_devices.seconds_for_one_product(0, tiling.size, options.repeat + 1)
                            : 0;
  const dense::Outcome outcome = multiply(on_devices);
  app::report("devices", std::to_string(devices));
  app::report("device",
              systole_device_component() +
                  std::string(systole_device_is_gpu() != 0 ? "" : " (simulated on the host)"));
  if (single > 0) {
    app::report("single_gflops", flops / single * 1e-9, 2);
    app::report("ratio", single / outcome.seconds, 3);
  }
  return outcome.correct;
}

}  // namespace

int main(int argc, char** argv) { return app::run_job(argc, argv, run_cannon); }
