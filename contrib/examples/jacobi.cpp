// Jacobi's iteration on a grid whose rows are split among the PEs. The halos are exchanged in
// stream order, or inside the kernel. Each PE checks its rows against a serial run.
//
//   oshc++ -std=c++17 jacobi.cpp -o jacobi                              (for simulated devices)
//   nvcc -std=c++17 -x cu jacobi.cpp -o jacobi -IPREFIX/include -LPREFIX/lib -lsystole
//   oshrun -n 3 ./jacobi stream        or        oshrun -n 3 ./jacobi kernel
#include <shmemx.h>

#include <cstring>
#include <memory>
#include <systole/kernel.hpp>

constexpr int kRows = 16;  // of each PE
constexpr int kColumns = 64;
constexpr int kSteps = 40;

// A step reads one grid and writes the other. Rows 0 and kRows + 1 are the halos.
struct Part {
  double grids[2][kRows + 2][kColumns];
  uint64_t arrived[2];  // the last step of the PE above, and of the one below
};

SYSTOLE_ANYWHERE double average(const double* at) {
  return (at[-kColumns] + at[kColumns] + at[-1] + at[1]) / 4;
}

struct Steps {
  SYSTOLE_FOR_LANES template <class Lanes>
  SYSTOLE_ANYWHERE void operator()(Lanes lanes) const {
    Part& part = *window.data<Part>();
    const int me = window.rank();
    for (int step = first; step <= last; ++step) {
      auto& grid = part.grids[step % 2];
      for (unsigned i = lanes.index(); i < kRows * (kColumns - 2); i += lanes.count()) {
        const unsigned row = 1 + i / (kColumns - 2), column = 1 + i % (kColumns - 2);
        grid[row][column] = average(&part.grids[1 - step % 2][row][column]);
      }
      if (!exchanges) continue;
      if (me > 0)
        window.put_signal(lanes, grid[kRows + 1], grid[1], kColumns, &part.arrived[1], step,
                          SHMEM_SIGNAL_SET, me - 1);
      if (me + 1 < window.size()) {
        window.put_signal(lanes, grid[0], grid[kRows], kColumns, &part.arrived[0], step,
                          SHMEM_SIGNAL_SET, me + 1);
        window.wait_until(lanes, &part.arrived[1], SHMEM_CMP_GE, step);
      }
      if (me > 0) window.wait_until(lanes, &part.arrived[0], SHMEM_CMP_GE, step);
      lanes.sync();
    }
  }

  systole::kernel::Window window;
  int first, last;
  bool exchanges;
};

void exchange_on_stream(Part* part, int step, systole_stream_t stream) {
  const int me = shmem_my_pe();
  auto& grid = part->grids[step % 2];
  if (me > 0)
    shmemx_putmem_signal_on_stream(grid[kRows + 1], grid[1], sizeof grid[0], &part->arrived[1],
                                   step, SHMEM_SIGNAL_SET, me - 1, stream);
  if (me + 1 < shmem_n_pes()) {
    shmemx_putmem_signal_on_stream(grid[0], grid[kRows], sizeof grid[0], &part->arrived[0], step,
                                   SHMEM_SIGNAL_SET, me + 1, stream);
    shmemx_signal_wait_until_on_stream(&part->arrived[1], SHMEM_CMP_GE, step, stream);
  }
  if (me > 0) shmemx_signal_wait_until_on_stream(&part->arrived[0], SHMEM_CMP_GE, step, stream);
}

int main(int argc, char** argv) {
  const bool in_kernel = argc == 2 && std::strcmp(argv[1], "kernel") == 0;
  if (!in_kernel && (argc != 2 || std::strcmp(argv[1], "stream") != 0)) {
    std::fputs("usage: jacobi stream|kernel\n", stderr);
    return 2;
  }
  shmem_init();
  std::vector<double> whole((shmem_n_pes() * kRows + 2) * kColumns);
  for (size_t i = 0; i < whole.size(); ++i) whole[i] = static_cast<double>(i * i % 101);
  const size_t mine = shmem_my_pe() * kRows * kColumns;
  const auto host = std::make_unique<Part>();
  for (auto& grid : host->grids) std::memcpy(grid, &whole[mine], sizeof grid);

  systole_stream_t stream = systole_stream_create(systole_device_selected());
  auto* part = static_cast<Part*>(shmem_malloc_with_hints(sizeof(Part), SHMEMX_MALLOC_DEVICE));
  systole_stream_copy(stream, part, host.get(), sizeof(Part));
  systole_stream_wait(stream);
  shmem_barrier_all();
  // In stream order the kernel needs only its own PE's part, so the job may span hosts.
  shmem_team_t team = SHMEM_TEAM_WORLD, columns = SHMEM_TEAM_INVALID;
  if (!in_kernel) shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, nullptr, 0, &team, nullptr, 0, &columns);
  systole_window_t handle = systole_window_create(team, part, sizeof(Part));
  const systole::kernel::Window window(handle);

  if (in_kernel) systole::kernel::launch(stream, 1, 256, Steps{window, 1, kSteps, true});
  for (int step = 1; step <= kSteps && !in_kernel; ++step) {
    systole::kernel::launch(stream, 1, 256, Steps{window, step, step, false});
    exchange_on_stream(part, step, stream);
  }
  // A copy to pageable memory may block, and so keep this PE from serving other hosts.
  systole_stream_wait(stream);
  systole_stream_copy(stream, host.get(), part, sizeof(Part));
  systole_stream_wait(stream);
  systole_window_free(&handle);

  for (int step = 1; step <= kSteps; ++step) {
    const std::vector<double> before = whole;
    for (size_t i = kColumns; i < whole.size() - kColumns; ++i) {
      if (i % kColumns != 0 && i % kColumns != kColumns - 1) whole[i] = average(&before[i]);
    }
  }
  bool same = true;
  for (int i = 0; i < (kRows + 2) * kColumns; ++i)
    same &= host->grids[kSteps % 2][i / kColumns][i % kColumns] == whole[mine + i];
  std::printf("PE %d: %s the serial result\n", shmem_my_pe(), same ? "matches" : "DIFFERS FROM");
  shmem_finalize();
  return same ? 0 : 1;
}
