// systole-qr: the tile QR factorization of a random matrix, on a triangular systolic array.
//
// Row k of the array is step k. The tiles of column j flow down through the VDPs (0, j) to (j, j),
// each of which keeps the first as a tile of R. The VDP (k, k) turns its tiles into reflectors,
// which flow along row k and are applied there.
//
// Tiles travel and are factored in stacks, several high. Narrow columns balance the workers, and
// the fixed costs of a block of reflectors are shared by all the rows of a stack.
#include <systole/coll.h>

#include <cstring>
#include <map>
#include <utility>

#include "contrib/apps/common/app.hpp"
#include "contrib/apps/dense/driver.hpp"
#include "contrib/apps/dense/householder.hpp"

namespace {

class TileQr {
 public:
  TileQr(const dense::Options& options, const dense::Tiling& tiling, int stack)
      : tiling_(tiling),
        stack_(stack),
        seed_(options.seed),
        threads_(static_cast<int>(options.threads)),
        x_(dense::probe_vector(tiling.size, options.seed)),
        kernels_(options.threads, dense::Householder(tiling)) {
    for (int i = 0; i < tiling.count; ++i) {
      for (int j = 0; j < tiling.count; ++j) {
        if (!is_mine(0, j) && !keeps(i, j)) continue;
        const int top = i - i % stack_;
        homes_[{top, j}].resize(tiling.doubles(rows_from(top) + (next_stack(i) > j ? t_rows_ : 0)));
      }
    }
  }

  void prepare() {
    a_times_x_.assign(tiling_.size, 0);
    for (int j = 0; j < tiling_.count; ++j) {
      for (int i = 0; i < tiling_.count && is_mine(0, j); ++i) {
        tiling_.fill(home(i, j), i, j, seed_);
        tiling_.add_product(home(i, j), i, j, x_, a_times_x_);
      }
    }
    app::sum_over_pes(a_times_x_);
  }

  prt_vsa_t* build() {
    prt_vsa_t* array = prt_vsa_new(threads_, 0, this, [](int* tuple, void* self, int, int) {
      return prt_mapping_t{PRT_LOCATION_HOST,
                           static_cast<TileQr*>(self)->worker(tuple[0], tuple[1])};
    });
    prt_vsa_config_set(array, PRT_BALANCE, PRT_BALANCE_OFF);  // each thread has its own workspace
    for (int k = 0; k < tiling_.count; ++k) insert_row(array, k);
    return array;
  }

  // Q R x must equal A x, and Q must keep the length of R x.
  double residual() {
    std::vector<double> y = r_times_x();
    const double length = dense::norm(y);
    for (int k = tiling_.count - 1; k >= 0; --k) {
      const auto rows = [&](int i) { return dense::View{&y[tiling_.begin(i)], 1}; };
      for (int stack = stacks_ - 1; stack >= k / stack_ && is_mine(k, k); --stack) {
        const int i = std::max(k, stack * stack_);
        kernels_[0].apply(reflectors(i, k, home(i, k)), CblasNoTrans, rows(k), rows(i), 1);
      }
      systole_broadcast(SHMEM_TEAM_WORLD, y.data(), y.data(), y.size() * sizeof(double),
                        worker(k, k) / threads_);
    }
    return app::worse(dense::relative_distance(y, a_times_x_),
                      std::abs(dense::norm(y) / length - 1));
  }

 private:
  static constexpr int kFactorColor = 0xd1495b;
  static constexpr int kUpdateColor = 0x00798c;
  // Slots for tiles come first, in the VDPs that have them, and then those for reflectors.
  static int reflector_input(int k) { return k > 0 ? 1 : 0; }
  static int first_reflector_output(int k, int j) { return j > k ? 1 : 0; }

  struct Store {
    int outputs;
  };

  int worker(int k, int j) const {
    // Whole columns, so that tiles stay where they are. Later columns have more work, so they are
    // dealt from the last, back and forth.
    if (tiling_.count >= 4 * workers_) {
      const int turn = (tiling_.count - 1 - j) % (2 * workers_);
      return turn < workers_ ? turn : 2 * workers_ - 1 - turn;
    }
    // There are too few columns for that, so the VDPs are dealt one by one, row by row.
    const int64_t row = k;
    return static_cast<int>((row * tiling_.count - row * (row + 1) / 2 + j) % workers_);
  }
  bool is_mine(int k, int j) const { return worker(k, j) / threads_ == shmem_my_pe(); }
  bool keeps(int i, int j) const { return is_mine(std::min(i, j), j); }

  int next_stack(int i) const { return i - i % stack_ + stack_; }
  // From tile i to the end of its stack.
  int rows_from(int i) const {
    return std::min(tiling_.begin(next_stack(i)), tiling_.size) - tiling_.begin(i);
  }

  double* home(int i, int j) {
    return homes_.at({i - i % stack_, j}).data() + tiling_.doubles(tiling_.begin(i % stack_));
  }

  // A factored stack is followed by its T, so that one packet carries both.
  dense::Reflectors reflectors(int i, int k, void* data) const {
    const dense::View v = tiling_.view(data);
    return {v, v.at(rows_from(i), 0), rows_from(i), tiling_.extent(k), i == k};
  }

  void insert_row(prt_vsa_t* array, int k) {
    // A VDP gets its reflectors from the previous one of the same worker, if there is one, so that
    // they reach each worker only once.
    std::vector<dense::End> feeder(tiling_.count);
    std::vector<std::vector<int>> fed(tiling_.count);
    std::map<int, int> latest{{worker(k, k), k}};
    for (int j = k + 1; j < tiling_.count; ++j) {
      const int from = std::exchange(latest.try_emplace(worker(k, j), j - 1).first->second, j);
      feeder[j] = {k, from, first_reflector_output(k, from) + static_cast<int>(fed[from].size())};
      fed[from].push_back(j);
    }
    const auto tiles_into = [&](int row, int j) {
      return dense::channel(tiling_.bytes(rows_from(0)), {row - 1, j, 0}, {row, j, 0});
    };
    const auto reflectors_into = [&](int j) {
      return dense::channel(tiling_.bytes(rows_from(0) + t_rows_), feeder[j],
                            {k, j, reflector_input(k)});
    };
    for (int j = k; j < tiling_.count; ++j) {
      if (!is_mine(k, j)) continue;
      const bool updates = j > k;
      const int outputs = first_reflector_output(k, j) + static_cast<int>(fed[j].size());
      prt_vdp_t* vdp = prt_vdp_new(prt_tuple_new2(k, j), stacks_ - k / stack_,
                                   updates ? fire<&TileQr::update> : fire<&TileQr::factor>,
                                   sizeof(Store), reflector_input(k) + (updates ? 1 : 0), outputs,
                                   updates ? kUpdateColor : kFactorColor);
      static_cast<Store*>(vdp->local_store)->outputs = outputs;
      prt_vdp_name_set(vdp, updates ? "update" : "factor");
      if (k > 0) prt_vdp_channel_insert(vdp, tiles_into(k, j), PRT_INPUT_CHANNEL, 0);
      if (updates) {
        prt_vdp_channel_insert(vdp, reflectors_into(j), PRT_INPUT_CHANNEL, reflector_input(k));
        prt_vdp_channel_insert(vdp, tiles_into(k + 1, j), PRT_OUTPUT_CHANNEL, 0);
      }
      for (const int next : fed[j]) {
        prt_vdp_channel_insert(vdp, reflectors_into(next), PRT_OUTPUT_CHANNEL, feeder[next].slot);
      }
      prt_vsa_vdp_insert(array, vdp);
    }
  }

  // Step k's work on tile (i, j) and the rest of its stack.
  struct Firing {
    prt_vdp_t* vdp;
    int k, i, j;
    prt_packet_t* tiles;
    dense::Householder& kernels;
  };

  template <void (TileQr::*Work)(const Firing&)>
  static void fire(prt_vdp_t* vdp) {
    auto& self = *static_cast<TileQr*>(vdp->global_store);
    const int k = vdp->tuple[0];
    const int j = vdp->tuple[1];
    const int i = std::max(k, (self.stacks_ - vdp->counter) * self.stack_);
    prt_packet_t* tiles = k > 0 ? prt_vdp_channel_pop(vdp, 0) : self.packet_at_home(vdp, i, j);
    (self.*Work)({vdp, k, i, j, tiles, self.kernels_[self.worker(k, j) % self.threads_]});
    prt_vdp_packet_release(vdp, tiles);
  }

  void factor(const Firing& firing) {
    const auto& [vdp, k, i, j, tiles, kernels] = firing;
    double* const data = keep(firing);
    kernels.factor(reflectors(i, k, data), tiling_.view(home(k, k)));
    // The first stack travels as a copy, because later firings change its upper triangle.
    const size_t bytes = tiling_.bytes(rows_from(i) + t_rows_);
    prt_packet_t* packet = prt_vdp_packet_new(vdp, bytes, i == k ? nullptr : data);
    if (i == k) std::memcpy(packet->data, data, bytes);
    pass_on(firing, packet);
    prt_vdp_packet_release(vdp, packet);
  }

  void update(const Firing& firing) {
    const auto& [vdp, k, i, j, tiles, kernels] = firing;
    prt_packet_t* packet = prt_vdp_channel_pop(vdp, reflector_input(k));
    pass_on(firing, packet);
    const dense::View own = tiling_.view(i == k ? keep(firing) : tiles->data);
    kernels.apply(reflectors(i, k, packet->data), CblasTrans, tiling_.view(home(k, j)), own,
                  tiling_.extent(j));
    prt_vdp_packet_release(vdp, packet);
    if (i > k) {
      prt_vdp_channel_push(vdp, 0, tiles);
    } else if (next_stack(k) > k + 1) {
      prt_packet_t* below_r = packet_at_home(vdp, k + 1, j);
      prt_vdp_channel_push(vdp, 0, below_r);
      prt_vdp_packet_release(vdp, below_r);
    }
  }

  prt_packet_t* packet_at_home(prt_vdp_t* vdp, int i, int j) {
    return prt_vdp_packet_new(vdp, tiling_.bytes(rows_from(i)), home(i, j));
  }

  // Tiles that have never left this process are already at home.
  double* keep(const Firing& firing) {
    double* const data = home(firing.i, firing.j);
    if (firing.tiles->data != data) std::memcpy(data, firing.tiles->data, firing.tiles->size);
    return data;
  }

  static void pass_on(const Firing& firing, prt_packet_t* packet) {
    const int outputs = static_cast<Store*>(firing.vdp->local_store)->outputs;
    for (int slot = first_reflector_output(firing.k, firing.j); slot < outputs; ++slot) {
      prt_vdp_channel_push(firing.vdp, slot, packet);
    }
  }

  std::vector<double> r_times_x() {
    std::vector<double> y(tiling_.size);
    for (int i = 0; i < tiling_.count; ++i) {
      for (int row = 0; row < tiling_.extent(i) && keeps(i, i); ++row) {
        const int at = tiling_.begin(i) + row;
        y[at] = cblas_ddot(tiling_.extent(i) - row, tiling_.view(home(i, i)).at(row, row).data, 1,
                           &x_[at], 1);
      }
      for (int j = i + 1; j < tiling_.count; ++j) {
        if (keeps(i, j)) tiling_.add_product(home(i, j), i, j, x_, y);
      }
    }
    app::sum_over_pes(y);
    return y;
  }

  dense::Tiling tiling_;
  int stack_;
  int stacks_ = app::divide_up(tiling_.count, stack_);
  uint64_t seed_;
  int threads_;
  int workers_ = threads_ * shmem_n_pes();
  int t_rows_ = dense::Householder::block_size(tiling_);
  std::vector<double> x_, a_times_x_;
  std::vector<dense::Householder> kernels_;  // for each thread
  // The stacks with a tile that starts or ends in this process, by their top tiles.
  std::map<std::pair<int, int>, std::vector<double>> homes_;
};

// Enough columns to balance the workers, within the sizes at which the kernels do well.
uint64_t default_qr_tile(uint64_t size, uint64_t workers) {
  return std::clamp<uint64_t>(size / (8 * workers) / 64 * 64, 128, 512);
}

// As tall as the caches allow, while a column still has stacks for all workers to share.
uint64_t default_stack(const dense::Tiling& tiling, uint64_t workers) {
  constexpr uint64_t kMostRows = 1024;
  return std::max<uint64_t>(1, std::min(kMostRows / tiling.tile, tiling.count / workers));
}

bool run_qr(std::span<char*> arguments) {
  dense::Options options;
  uint64_t stack = 0;
  options.parse(arguments, "usage: oshrun -n PES systole-qr [OPTION]...",
                "\n  --stack S     tiles of a column that are factored together (default: chosen "
                "like the tile)",
                {app::number("--stack", stack, 1)});
  const uint64_t workers = options.threads * static_cast<uint64_t>(shmem_n_pes());
  const dense::Tiling tiling(
      options.size, options.tile > 0 ? options.tile : default_qr_tile(options.size, workers));
  dense::require_memory(tiling, 1.5);
  if (stack == 0) stack = default_stack(tiling, workers);
  TileQr qr(options, tiling, static_cast<int>(std::min<uint64_t>(stack, tiling.count)));
  return dense::measure(qr, options, tiling, 4.0 / 3 * std::pow(tiling.size, 3)).correct;
}

}  // namespace

int main(int argc, char** argv) { return app::run_job(argc, argv, run_qr); }
