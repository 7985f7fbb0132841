#include "windows.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <thread>

namespace mpi {
namespace {

// Small enough that it does no harm if MPI pins it.
constexpr size_t kSampleBytes = 4 << 20;

bool is_sparse(void* sample) {
  std::vector<unsigned char> pages(kSampleBytes / static_cast<size_t>(getpagesize()));
  return mincore(sample, kSampleBytes, pages.data()) == 0 &&
         std::ranges::none_of(pages, [](unsigned char page) { return (page & 1U) != 0; });
}

const char* atomics_defect([[maybe_unused]] MPI_Win window) {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  PMPI_Win_get_name(window, name.data(), &length);
  if (std::string_view(name.data()).starts_with("rdma"))
    return "Open MPI 4's osc/rdma crashes in a 64-bit MPI_Compare_and_swap";
#endif
  return nullptr;
}

// Collective. Each PE of the job's second half, which is likely to be on other hosts, stays out of
// MPI and watches whether one of the first half can write to it.
bool is_unaided(const Session& session, MPI_Win window, uint64_t* words) {
  // A machine too busy to finish in this time gets messages, which are always correct.
  constexpr auto kPatience = 20ms;
  // Several, so that a stray call of MPI by another thread cannot serve them all.
  constexpr uint64_t kRounds = 4;
  const int pairs = session.n_pes / 2;
  const int distance = session.n_pes - pairs;
  bool arrived = true;
  check(PMPI_Barrier(session.comm), "pass a barrier");
  if (session.pe >= distance) {
    // Relaxed: the words stand for nothing but themselves.
    const auto is_done = [&] { return __atomic_load_n(&words[1], __ATOMIC_RELAXED) == kRounds; };
    __atomic_store_n(&words[0], 1, __ATOMIC_RELAXED);
    for (const Backoff backoff; !is_done() && backoff.waited() < kPatience;) backoff.pause();
    arrived = is_done();
  } else if (session.pe < pairs) {
    const int target = session.pe + distance;
    const auto complete = [&](int code) {
      check(code, "try a window of", target);
      check(PMPI_Win_flush(target, window), "try a window of", target);
    };
    for (uint64_t seen = 0; seen == 0; std::this_thread::yield())
      complete(PMPI_Get(&seen, 1, MPI_UINT64_T, target, 0, 1, MPI_UINT64_T, window));
    for (uint64_t round = 1; round <= kRounds; ++round)
      complete(PMPI_Put(&round, 1, MPI_UINT64_T, target, sizeof round, 1, MPI_UINT64_T, window));
  }
  return holds_for_all(session.comm, arrived);
}

void close(MPI_Win window) {
  if (window == MPI_WIN_NULL) return;
  check(PMPI_Win_unlock_all(window), "close a window");
  check(PMPI_Win_free(&window), "free a window");
}

MPI_Aint offset_of(systole_mca_remote_t place) { return static_cast<MPI_Aint>(place.offset); }

}  // namespace

MPI_Win Windows::create(void* base, size_t bytes) {
  MPI_Win window = MPI_WIN_NULL;
  const int code =
      PMPI_Win_create(base, static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, session_.comm, &window);
  if (!holds_for_all(session_.comm, code == MPI_SUCCESS)) {
    // One that only some PEs have cannot be freed, which is collective.
    obstacle = code != MPI_SUCCESS ? "MPI_Win_create failed: " + error_text(code)
                                   : "MPI_Win_create failed on another PE";
    return MPI_WIN_NULL;
  }
  check(PMPI_Win_set_errhandler(window, MPI_ERRORS_RETURN), "set an error handler");
  check(PMPI_Win_lock_all(MPI_MODE_NOCHECK, window), "open a window");
  return window;
}

Windows::Windows(const Session& session) : session_(session) {
  void* sample =
      mmap(nullptr, kSampleBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (sample == MAP_FAILED) fatal("cannot map memory to try a window on: ", std::strerror(errno));
  if (MPI_Win window = create(sample, kSampleBytes); window != MPI_WIN_NULL) {
    int* model = nullptr;
    int has_model = 0;
    PMPI_Win_get_attr(window, MPI_WIN_MODEL, static_cast<void*>(&model), &has_model);
    // In the separate model a PE's loads need not see its peers' puts.
    if (!holds_for_all(session.comm, has_model != 0 && *model == MPI_WIN_UNIFIED)) {
      obstacle = "MPI's windows do not have the unified memory model";
    } else if (!holds_for_all(session.comm, is_sparse(sample))) {
      obstacle = "MPI makes a window's memory resident, and the heap is sparse";
    } else {
      atomics_obstacle = atomics_defect(window);
      are_unaided = is_unaided(session, window, static_cast<uint64_t*>(sample));
    }
    close(window);
  }
  munmap(sample, kSampleBytes);
}

Windows::~Windows() { std::ranges::for_each(windows_, close); }

bool Windows::open() {
  while (obstacle.empty()) {
    const systole_mca_segment_t* segment = services->segment(static_cast<int>(windows_.size()));
    if (segment == nullptr) break;
    // MPI may want to write to any window's memory.
    windows_.push_back(segment->writable != 0 ? create(segment->base, segment->size)
                                              : MPI_WIN_NULL);
  }
  return obstacle.empty();
}

// ---- Operations. Those that have an `operation` are waited for here. ----

void WindowAccess::put(const engine::Target& target, std::string_view data, Operation* operation) {
  const systole_mca_remote_t dest = target.place;
  const auto count = static_cast<int>(data.size());
  started(
      PMPI_Put(data.data(), count, MPI_BYTE, dest.pe, offset_of(dest), count, MPI_BYTE, of(dest)),
      dest, operation);
  unflushed_.insert(dest.segment);
}

void WindowAccess::get(std::span<char> dest, const engine::Target& target, Operation* operation) {
  const systole_mca_remote_t source = target.place;
  const auto count = static_cast<int>(dest.size());
  started(PMPI_Get(dest.data(), count, MPI_BYTE, source.pe, offset_of(source), count, MPI_BYTE,
                   of(source)),
          source, operation);
}

void WindowAccess::started(int code, systole_mca_remote_t place, Operation* operation) {
  check(code, "access a window of", pe);
  if (operation == nullptr) return void(unflushed_.insert(place.segment));
  check(PMPI_Win_flush_local(pe, of(place)), "access a window of", pe);
  operation->finish();
}

// MPI promises only that the updates of a word by one operator are atomic with each other and with
// reads. So every update is a compare-and-swap.
bool WindowAccess::atomic(const engine::Target& target, const engine::Amo& amo, void* result,
                          Operation* operation) {
  if (amo.op != SYSTOLE_ATOMIC_FETCH && amo.op != SYSTOLE_ATOMIC_CSWAP) return false;
  const systole_mca_remote_t word = target.place;
  const auto run = [&]<class Word>(Word value, MPI_Datatype type) {
    const auto expected = static_cast<Word>(amo.expected);
    Word old = 0;
    check(amo.op == SYSTOLE_ATOMIC_CSWAP
              ? PMPI_Compare_and_swap(&value, &expected, &old, type, pe, offset_of(word), of(word))
              : PMPI_Fetch_and_op(&value, &old, type, pe, offset_of(word), MPI_NO_OP, of(word)),
          "update a word on", pe);
    check(PMPI_Win_flush(pe, of(word)), "update a word on", pe);
    std::memcpy(result, &old, sizeof old);
  };
  amo.size == 4 ? run(static_cast<uint32_t>(amo.value), MPI_UINT32_T)
                : run(amo.value, MPI_UINT64_T);
  if (operation != nullptr) operation->finish();
  return true;
}

void WindowAccess::flush(Operation& operation) {
  for (const int segment : std::exchange(unflushed_, {}))
    check(PMPI_Win_flush(pe, of({pe, segment})), "complete operations on", pe);
  operation.finish();
}

}  // namespace mpi
