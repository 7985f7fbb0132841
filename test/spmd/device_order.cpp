// Communication in stream order and inside kernels. nvcc compiles it too, for systole-gpu-report.
// Arguments name the parts to run, or one mistake.
#include <dlfcn.h>
#include <shmemx.h>
#include <systole/coll.h>
#include <systole/schedule.h>

#include <array>
#include <cstring>
#include <numeric>
#include <string_view>
#include <systole/kernel.hpp>

#include "check.h"

namespace {

using systole::kernel::Thread;
using systole::kernel::Window;
using Words = std::vector<uint64_t>;

constexpr size_t kWord = sizeof(uint64_t);
int me, n_pes, left, right;
systole_stream_t stream;

void write(void* dest, const Words& words) {
  systole_stream_copy(stream, dest, words.data(), words.size() * kWord);
  systole_stream_wait(stream);
}

Words read(const void* source, size_t count) {
  Words words(count);
  systole_stream_copy(stream, words.data(), source, count * kWord);
  systole_stream_wait(stream);
  return words;
}

Words counting(size_t count, uint64_t first) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

uint64_t* zeros(size_t count, long hints = SHMEMX_MALLOC_DEVICE) {
  void* block = shmem_malloc_with_hints(count * kWord, hints);
  write(block, Words(count));
  shmem_barrier_all();
  return static_cast<uint64_t*>(block);
}

// ---- In stream order ----

// Data goes round the ring, and no CPU looks at it on the way.
void ring(long hints) {
  constexpr size_t kCount = 3001;
  constexpr int kRounds = 8;
  uint64_t* data = zeros(kCount * (kRounds + 2), hints);
  uint64_t* signal = zeros(2, hints);
  write(data, counting(kCount, me * kCount));
  for (int round = 1; round <= kRounds; ++round) {
    shmemx_putmem_signal_on_stream(data + round * kCount, data + (round - 1) * kCount,
                                   kCount * kWord, signal, round, SHMEM_SIGNAL_SET, right, stream);
    shmemx_signal_wait_until_on_stream(signal, SHMEM_CMP_GE, round, stream);
  }
  uint64_t* last = data + kRounds * kCount;
  shmemx_putmem_on_stream(last + kCount, last, kCount * kWord, right, stream);
  shmemx_quiet_on_stream(stream);
  shmemx_barrier_all_on_stream(stream);
  shmemx_getmem_on_stream(data, last + kCount, kCount * kWord, left, stream);
  CHECK(read(data, kCount) ==
        counting(kCount, (me + (n_pes - 1) * (kRounds + 2)) % n_pes * kCount));

  shmem_barrier_all();
  shmemx_putmem_signal_on_stream(nullptr, nullptr, 0, signal + 1, 2, SHMEM_SIGNAL_ADD, 0, stream);
  if (me == 0) CHECK(shmem_signal_wait_until(signal + 1, SHMEM_CMP_GE, 2 * n_pes) == 2U * n_pes);
  systole_stream_wait(stream);
  CHECK(shmem_signal_fetch(signal) == kRounds);
  if (const void* there = shmem_ptr(last + kCount, left))
    CHECK(read(there, kCount) == read(data, kCount));
  shmem_free(signal);
  shmem_free(data);
}

// Each takes the result of the one before.
void collectives(shmem_team_t team, size_t count) {
  uint64_t* a = zeros(count * n_pes);
  uint64_t* b = zeros(count * n_pes);
  if (team != SHMEM_TEAM_INVALID) {
    const size_t size = shmem_team_n_pes(team);
    const size_t rank = shmem_team_my_pe(team);
    write(a, counting(count, rank * count));
    shmemx_fcollectmem_on_stream(team, b, a, count * kWord, stream);
    shmemx_alltoallmem_on_stream(team, a, b, count * kWord, stream);
    systole_allreduce_on_stream(team, a, a, count * size, SYSTOLE_UINT64, SYSTOLE_SUM, stream);
    shmemx_broadcastmem_on_stream(team, a, b, kWord, static_cast<int>(size - 1), stream);
    shmemx_team_sync_on_stream(team, stream);
    Words sums(count * size);
    for (size_t i = 1; i < sums.size(); ++i)
      sums[i] = i % count * size + count * size * (size - 1) / 2;
    CHECK(read(b, count * size) == counting(count * size, 0));
    CHECK(read(a, count * size) == sums);
  }
  shmem_free(a);
  shmem_free(b);
}

void narrow_types() {
  struct Case {
    systole_type_t type;
    systole_reduction_t reduction;
    uint16_t first, second, others, result;
  };
  constexpr std::array<Case, 9> kCases = {{
      {SYSTOLE_HALF, SYSTOLE_SUM, 0x3c00, 0x4000, 0, 0x4200},            // 1 + 2
      {SYSTOLE_HALF, SYSTOLE_SUM, 0x6801, 0x3c00, 0, 0x6802},            // 2050 + 1 goes to even
      {SYSTOLE_HALF, SYSTOLE_SUM, 0x7bff, 0x4c00, 0, 0x7c00},            // 65504 + 16 overflows
      {SYSTOLE_HALF, SYSTOLE_PROD, 0x8003, 0x3800, 0x3c00, 0x8002},      // half of a subnormal
      {SYSTOLE_HALF, SYSTOLE_MIN, 0xbc00, 0xc000, 0x7c00, 0xc000},       // -1, -2 and infinity
      {SYSTOLE_BFLOAT16, SYSTOLE_SUM, 0x4380, 0x3f80, 0, 0x4380},        // 256 + 1 goes to even
      {SYSTOLE_BFLOAT16, SYSTOLE_SUM, 0x4381, 0x3f80, 0, 0x4382},        // and 258 + 1
      {SYSTOLE_BFLOAT16, SYSTOLE_PROD, 0x4040, 0xc000, 0x3f80, 0xc0c0},  // 3 * -2
      {SYSTOLE_BFLOAT16, SYSTOLE_MAX, 0xbf80, 0xc000, 0xff80, 0xbf80},
  }};
  constexpr uint64_t kFour = 0x0001'0001'0001'0001;
  uint64_t* words = zeros(2);
  for (const Case& it : kCases) {
    uint64_t mine = kFour * (me == 0 ? it.first : me == 1 ? it.second : it.others);
    const uint64_t wanted = kFour * (n_pes > 1 ? it.result : it.first);
    write(words, {mine});
    systole_allreduce(SHMEM_TEAM_WORLD, &mine, &mine, 4, it.type, it.reduction);
    systole_allreduce(SHMEM_TEAM_WORLD, words + 1, words, 4, it.type, it.reduction);
    systole_allreduce_on_stream(SHMEM_TEAM_WORLD, words, words, 4, it.type, it.reduction, stream);
    CHECK_THAT(mine == wanted && read(words, 2) == Words(2, wanted), "result %x", it.result);
  }
  shmem_free(words);
}

// Each PE passes three rows on to the right, in three layouts, and one to itself. The pre hook of a
// run takes what the post hook of the last one left.
class Shifts {
 public:
  static constexpr size_t kRow = 50;

  explicit Shifts(long hints = SHMEMX_MALLOC_DEVICE)
      : heap_(zeros(5 * kRow, hints)),
        own_(static_cast<uint64_t*>(
            systole_device_alloc(systole_device_selected(), 8 * kRow * kWord))),
        schedule_(systole_schedule_create(SHMEM_TEAM_WORLD, 0)) {
    write(own_, counting(8 * kRow, me * 1000));
    const Words indices = counting(kRow, 0);
    const Words reversed(indices.rbegin(), indices.rend());
    const systole_layout_t row = systole_layout_contiguous(kRow * kWord);
    const systole_schedule_hook_t pack = [](void* it) { static_cast<Shifts*>(it)->pack(); };
    const systole_schedule_hook_t unpack = [](void* it) { static_cast<Shifts*>(it)->unpack(); };
    add(SYSTOLE_SCHEDULE_SEND, right, own_ + kRow, row, pack);
    add(SYSTOLE_SCHEDULE_RECV, left, heap_, systole_layout_strided(kRow, kWord, 2 * kWord));
    add(SYSTOLE_SCHEDULE_SEND, right, heap_ + 2 * kRow, row);
    add(SYSTOLE_SCHEDULE_RECV, left, own_ + 2 * kRow,
        systole_layout_indexed(kRow, reversed.data(), kWord, kWord));
    add(SYSTOLE_SCHEDULE_SEND, right, own_ + kRow, row);
    add(SYSTOLE_SCHEDULE_RECV, left, heap_ + 4 * kRow - 1,
        systole_layout_strided(kRow, kWord, -ptrdiff_t{kWord}));
    add(SYSTOLE_SCHEDULE_SEND, me, own_ + kRow, row);
    add(SYSTOLE_SCHEDULE_RECV, me, own_ + 3 * kRow, row, nullptr, unpack);
    systole_schedule_commit(schedule_);
  }
  ~Shifts() {
    systole_schedule_free(&schedule_);
    systole_device_free(own_);
    shmem_free(heap_);
  }

  void run() { systole_schedule_run_on_stream(schedule_, stream); }

  void check(int runs) {
    const auto row_of = [&](int shifts) {
      return counting(kRow, (me + (n_pes - 1) * shifts) % n_pes * 1000);
    };
    const Words row = row_of(runs);
    CHECK(read(own_, kRow) == row);
    CHECK(read(own_ + 2 * kRow, kRow) == Words(row.rbegin(), row.rend()));
    CHECK(read(heap_ + 3 * kRow, kRow) == Words(row.rbegin(), row.rend()));
    CHECK(read(own_ + 3 * kRow, kRow) == row_of(runs - 1));
  }

 private:
  void add(systole_schedule_direction_t direction, int peer, void* buffer, systole_layout_t layout,
           systole_schedule_hook_t pre = nullptr, systole_schedule_hook_t post = nullptr) {
    systole_schedule_append(schedule_, direction, peer, buffer, layout, pre, this, post, this);
  }
  void pack() {
    systole_stream_copy(stream, own_ + kRow, own_, kRow * kWord);
    systole_stream_copy(stream, heap_ + 2 * kRow, own_, kRow * kWord);
  }
  void unpack() { systole_stream_copy_2d(stream, own_, kWord, heap_, 2 * kWord, kWord, kRow); }

  uint64_t* heap_;
  uint64_t* own_;
  systole_schedule_t schedule_;
};

void schedules(long hints) {
  Shifts shifts(hints);
  for (int run = 0; run < 5; ++run) shifts.run();
  shifts.check(5);
}

// A pageable source is read when its turn comes, and a sum may land in host memory.
void host_buffers() {
  uint64_t* words = zeros(2);
  uint64_t* host = zeros(2, 0);
  write(words, {7U + me});
  systole_stream_copy(stream, host, words, kWord);
  shmemx_putmem_on_stream(words + 1, host, kWord, right, stream);
  shmemx_barrier_all_on_stream(stream);
  systole_allreduce_on_stream(SHMEM_TEAM_WORLD, host + 1, words + 1, 1, SYSTOLE_UINT64, SYSTOLE_SUM,
                              stream);
  CHECK(read(host + 1, 1)[0] == 7U * n_pes + n_pes * (n_pes - 1U) / 2);
  shmem_free(host);
  shmem_free(words);
}

void streams() {
  host_buffers();
  schedules(SHMEMX_MALLOC_DEVICE);
  schedules(0);
  ring(SHMEMX_MALLOC_DEVICE);
  ring(0);
  collectives(SHMEM_TEAM_WORLD, 1);
  collectives(SHMEM_TEAM_WORLD, 530'001);  // a slice exceeds the scratch memory
  shmem_team_t evens = SHMEM_TEAM_INVALID;
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, (n_pes + 1) / 2, nullptr, 0, &evens);
  collectives(evens, 77);
  shmem_team_destroy(evens);
  narrow_types();
}

// The CPU gives the stream a wait, and only afterwards another stream the signal.
void returns_at_once() {
  uint64_t* signal = zeros(1);
  Shifts shifts;
  shifts.run();
  systole_stream_t other = systole_stream_create(systole_device_selected());
  shmemx_signal_wait_until_on_stream(signal, SHMEM_CMP_EQ, 5, stream);
  shifts.run();
  shmemx_barrier_all_on_stream(stream);
  CHECK(systole_stream_test(stream) == 0);
  shmem_sync_all();
  shmemx_putmem_signal_on_stream(nullptr, nullptr, 0, signal, 5, SHMEM_SIGNAL_SET, right, other);
  CHECK(read(signal, 1) == Words{5});
  shifts.check(2);
  systole_stream_wait(other);
  systole_stream_destroy(other);
  shmem_free(signal);
}

// PE 0 stays outside Systole, as in cudaStreamSynchronize, while the others add to its signal.
void adds_unattended() {
  uint64_t* signal = zeros(1);
  auto* seen = new (systole_pinned_alloc(kWord)) uint64_t(0);
  if (me == 0) {
    shmemx_signal_wait_until_on_stream(signal, SHMEM_CMP_EQ, n_pes - 1, stream);
    systole_stream_copy(stream, seen, signal, kWord);
    while (__atomic_load_n(seen, __ATOMIC_ACQUIRE) == 0) std::this_thread::yield();
    CHECK(*seen == n_pes - 1U);
  } else {
    shmemx_putmem_signal_on_stream(nullptr, nullptr, 0, signal, 1, SHMEM_SIGNAL_ADD, 0, stream);
  }
  systole_stream_wait(stream);
  systole_device_free(seen);
  shmem_free(signal);
}

template <class... Arguments>
void driver(const char* name, Arguments... arguments) {
  void* call = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  CHECK_THAT(call != nullptr && reinterpret_cast<int (*)(Arguments...)>(call)(arguments...) == 0,
             "%s", name);
}

// On the program's own cudaStream_t. Each launch multiplies by the number of PEs.
void graph(long hints = SHMEMX_MALLOC_DEVICE) {
  uint64_t* words = zeros(2, hints);
  write(words, {1, 0});
  void* native = systole_stream_native(stream);
  systole_stream_t adopted = systole_stream_adopt(systole_device_selected(), native);
  Shifts shifts;
  void* captured = nullptr;
  void* ready = nullptr;
  driver("cuStreamBeginCapture_v2", native, 0);
  shmemx_putmem_on_stream(words + 1, words, kWord, right, adopted);
  systole_allreduce_on_stream(SHMEM_TEAM_WORLD, words, words + 1, 1, SYSTOLE_UINT64, SYSTOLE_SUM,
                              adopted);
  shifts.run();
  systole_stream_destroy(adopted);
  driver("cuStreamEndCapture", native, &captured);
  driver("cuGraphInstantiateWithFlags", &ready, captured, 0ULL);
  CHECK(read(words, 2) == (Words{1, 0}));
  shmem_barrier_all();
  for (int i = 0; i < 3; ++i) driver("cuGraphLaunch", ready, native);
  CHECK(read(words, 1)[0] == uint64_t(n_pes) * n_pes * n_pes);
  shifts.check(3);
  shmem_free(words);
}

// ---- Inside kernels ----

struct Shared {
  static constexpr size_t kCount = 301;
  static constexpr unsigned kRounds = 6;
  uint64_t rows[kRounds + 2][kCount];
  uint64_t signal, added, tickets, bits, swapped, wrong;
};

struct Exchange {
  SYSTOLE_FOR_LANES template <class Lanes>
  SYSTOLE_ANYWHERE void operator()(Lanes lanes) const {
    Shared& it = *window.data<Shared>();
    const int next = (window.rank() + 1) % window.size();
    for (size_t i = lanes.index(); i < it.kCount; i += lanes.count())
      it.rows[0][i] = window.rank() * it.kCount + i;
    for (unsigned round = 1; round <= it.kRounds; ++round) {
      window.put_signal(lanes, it.rows[round], it.rows[round - 1], it.kCount, &it.signal, round,
                        SHMEM_SIGNAL_SET, next);
      window.wait_until(lanes, &it.signal, SHMEM_CMP_GE, round);
    }
    window.put(lanes, it.rows[it.kRounds + 1], it.rows[it.kRounds], it.kCount, next);
    window.barrier(lanes);
    window.get(lanes, it.rows[0], it.rows[it.kRounds + 1], it.kCount, next);
    if (!window.has_atomics()) return;

    const uint64_t bit = uint64_t{1} << window.rank();
    if (lanes.index() < 2) window.fetch_add(&it.tickets, 1, 0);
    if (lanes.index() == 0) {
      window.fetch_or(&it.bits, bit | bit << 32U, 0);
      window.fetch_and(&it.bits, ~(bit << 32U), 0);
      window.fetch_xor(&it.bits, bit | bit << 16U, 0);
      if (window.swap(&it.swapped, 7, next) != 0 ||
          window.compare_swap(&it.swapped, 6, 8, next) != 7 ||
          window.compare_swap(&it.swapped, 7, 9, next) != 7 || window.fetch(&it.swapped, next) != 9)
        it.wrong = 1;
      window.put_signal(Thread(), &it.wrong, &it.wrong, 0, &it.added, 3, SHMEM_SIGNAL_ADD, 0);
    }
    if (window.rank() == 0) window.wait_until(lanes, &it.added, SHMEM_CMP_EQ, 3 * window.size());
  }

  Window window;
};

template <class Body>
void run(const Body& body) {
  // The mock's memory is the host's, and it cannot launch a program's kernel.
  if (std::string_view(systole_device_component()) == "mock")
    return systole::kernel::run_on_threads(1, 3, body);
  systole::kernel::launch(stream, 1, 96, body);
  systole_stream_wait(stream);
}

void kernels() {
  auto* shared = reinterpret_cast<Shared*>(zeros(sizeof(Shared) / kWord));
  systole_window_t window = systole_window_create(SHMEM_TEAM_WORLD, shared, sizeof *shared);
  const bool has_atomics = Window(window).has_atomics();
  run(Exchange{Window(window)});
  systole_window_free(&window);
  const size_t origin = (me + (n_pes - 1) * Shared::kRounds) % n_pes;
  CHECK(read(shared->rows, Shared::kCount) == counting(Shared::kCount, origin * Shared::kCount));
  if (const uint64_t size = n_pes; has_atomics && me == 0)
    CHECK(read(&shared->added, 5) == (Words{3 * size, 2 * size, ((1U << size) - 1) << 16U, 9, 0}));
  shmem_free(shared);
}

// ---- Mistakes ----

struct Mistake {
  SYSTOLE_FOR_LANES template <class Lanes>
  SYSTOLE_ANYWHERE void operator()(Lanes lanes) const {
    auto* words = window.data<uint64_t>();
    if (kind == 'r') window.put(lanes, words, words, 1, -1);
    if (kind == 'o') window.get(lanes, words, words + 3, 2, 0);
    if (kind == 'w') window.wait_until(lanes, words, SHMEM_CMP_GT, 4);
    if (kind == 'b' && window.rank() == 0) window.barrier(lanes);
    if (kind == 'a') window.fetch_add(words, 1, 0);
  }

  Window window;
  char kind;
};

void mistake(std::string_view name) {
  if (name == "capture") return graph(0);
  uint64_t* words = zeros(4, name == "host_block" ? 0 : SHMEMX_MALLOC_DEVICE);
  if (name == "stream_wait")
    return shmemx_signal_wait_until_on_stream(words, SHMEM_CMP_NE, 0, stream);
  const size_t bytes = name == "sizes" ? kWord + me : 4 * kWord;
  run(Mistake{Window(systole_window_create(SHMEM_TEAM_WORLD, words, bytes)), name[0]});
}

// ---- For the report: 256 MiB from PE 0 to PE 1 ----

struct Slices {
  SYSTOLE_FOR_LANES template <class Lanes>
  SYSTOLE_ANYWHERE void operator()(Lanes lanes) const {
    const size_t slice = count / lanes.blocks();
    uint64_t* source = window.data<uint64_t>() + lanes.block() * slice;
    window.put(lanes, source + count, source, slice, 1);
  }

  Window window;
  size_t count;
};

void rates(size_t mebibytes) {
  const size_t count = (mebibytes << 20U) / kWord;
  uint64_t* words = zeros(2 * count);
  systole_window_t window = systole_window_create(SHMEM_TEAM_WORLD, words, 2 * count * kWord);
  for (const bool in_kernel : {false, true}) {
    write(words, counting(count, in_kernel ? 1 : 2));
    std::array<std::chrono::duration<double>, 9> times{};
    shmem_barrier_all();
    for (size_t i = 0; i < times.size() && me == 0; ++i) {
      const auto start = std::chrono::steady_clock::now();
      in_kernel
          ? systole::kernel::launch(stream, mebibytes * 16, 512, Slices{Window(window), count})
          : shmemx_putmem_on_stream(words + count, words, count * kWord, 1, stream);
      systole_stream_wait(stream);
      times[i] = std::chrono::steady_clock::now() - start;
    }
    shmem_barrier_all();
    if (me == 1) CHECK(read(words + count, count) == read(words, count));
    std::sort(times.begin(), times.end());
    if (me == 0)
      printf("put_%s %.3f\n", in_kernel ? "in_kernel" : "on_stream",
             1e-9 * static_cast<double>(count * kWord) / times[4].count());
  }
  systole_window_free(&window);
  CHECK(window.allocation == nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  shmem_init();
  me = shmem_my_pe();
  n_pes = shmem_n_pes();
  left = (me + n_pes - 1) % n_pes;
  right = (me + 1) % n_pes;
  stream = systole_stream_create(systole_device_selected());
  for (int i = 1; i < argc; ++i) {
    const std::string_view part = argv[i];
    if (part == "streams") streams();
    if (part == "returns_at_once") returns_at_once();
    if (part == "adds_unattended") adds_unattended();
    if (part == "graph") graph();
    if (part == "kernels") kernels();
    if (part == "mistake") mistake(argv[++i]);
    if (part == "rates") rates(atoi(argv[++i]));
  }
  shmem_finalize();
  return checks_done();
}
