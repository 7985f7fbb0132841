#include "trial.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string_view>

namespace mpi {
namespace {

// A machine too busy to finish in this time gets messages, which are always correct.
constexpr auto kPatience = 20ms;
// Several, so that a stray call of MPI by another thread cannot serve them all.
constexpr uint64_t kRounds = 4;

// Memory like the heap's, but small enough that it does no harm if MPI pins it.
class Sample {
 public:
  static constexpr size_t kBytes = 4 << 20;

  Sample()
      : base(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) {
    if (base == MAP_FAILED) fatal("cannot map memory to try a window on: ", std::strerror(errno));
  }
  ~Sample() { munmap(base, kBytes); }
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  bool is_sparse() const {
    std::vector<unsigned char> pages(kBytes / static_cast<size_t>(getpagesize()));
    return mincore(base, kBytes, pages.data()) == 0 &&
           std::ranges::none_of(pages, [](unsigned char page) { return (page & 1U) != 0; });
  }

  void* const base;
};

const char* atomics_defect([[maybe_unused]] MPI_Win window) {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  PMPI_Win_get_name(window, name.data(), &length);
  if (std::string_view(name.data()).starts_with("rdma")) {
    return "Open MPI 4's osc/rdma crashes in a 64-bit MPI_Compare_and_swap";
  }
#endif
  return nullptr;
}

// Collective. Each PE of the job's second half, which is likely to be on other hosts, stays out of
// MPI and watches whether one of the first half can write to it.
bool is_unaided(const Session& session, MPI_Win window, uint64_t* words, bool atomics) {
  const int pairs = session.n_pes / 2;
  const int distance = session.n_pes - pairs;
  const size_t ready = atomics ? 2 : 0;
  const size_t written = ready + 1;
  const auto offset = [](size_t word) { return static_cast<MPI_Aint>(word * sizeof(uint64_t)); };
  bool arrived = true;
  session.barrier();
  if (session.pe >= distance) {
    // Relaxed: the words stand for nothing but themselves.
    const auto is_done = [&] {
      return __atomic_load_n(&words[written], __ATOMIC_RELAXED) == kRounds;
    };
    __atomic_store_n(&words[ready], 1, __ATOMIC_RELAXED);
    for (const Backoff backoff; !is_done() && backoff.waited() < kPatience;) backoff.pause();
    arrived = is_done();
  } else if (session.pe < pairs) {
    const int target = session.pe + distance;
    const auto complete = [&](int code) {
      check(code, "try a window of", target);
      check(PMPI_Win_flush(target, window), "try a window of", target);
    };
    for (uint64_t seen = 0; seen == 0; std::this_thread::yield()) {
      complete(PMPI_Get(&seen, 1, MPI_UINT64_T, target, offset(ready), 1, MPI_UINT64_T, window));
    }
    for (uint64_t round = 1, old = 0; round <= kRounds; ++round) {
      complete(atomics ? PMPI_Fetch_and_op(&round, &old, MPI_UINT64_T, target, offset(written),
                                           MPI_REPLACE, window)
                       : PMPI_Put(&round, 1, MPI_UINT64_T, target, offset(written), 1, MPI_UINT64_T,
                                  window));
    }
  }
  return holds_for_all(session.comm, arrived);
}

}  // namespace

MPI_Win create_window(MPI_Comm comm, void* base, size_t bytes, std::string& reason) {
  MPI_Win window = MPI_WIN_NULL;
  const int code =
      PMPI_Win_create(base, static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, comm, &window);
  if (!holds_for_all(comm, code == MPI_SUCCESS)) {
    // One that only some PEs have cannot be freed, which is collective.
    reason = code != MPI_SUCCESS ? "MPI_Win_create failed: " + error_text(code)
                                 : "MPI_Win_create failed on another PE";
    return MPI_WIN_NULL;
  }
  check(PMPI_Win_set_errhandler(window, MPI_ERRORS_RETURN), "set an error handler");
  return window;
}

Trial Trial::run(Engine& engine) {
  const Session& session = *engine.session;
  const Sample sample;
  Trial found{};
  MPI_Win window = create_window(session.comm, sample.base, Sample::kBytes, found.obstacle);
  if (window == MPI_WIN_NULL) return found;
  int* model = nullptr;
  int has_model = 0;
  PMPI_Win_get_attr(window, MPI_WIN_MODEL, static_cast<void*>(&model), &has_model);
  // In the separate model a PE's loads need not see its peers' puts.
  if (!holds_for_all(session.comm, has_model != 0 && *model == MPI_WIN_UNIFIED)) {
    found.obstacle = "MPI's windows do not have the unified memory model";
  } else if (!holds_for_all(session.comm, sample.is_sparse())) {
    found.obstacle = "MPI makes a window's memory resident, and the heap is sparse";
  } else {
    const std::scoped_lock guard(engine.lock);  // keeps the progress thread out of MPI
    auto* words = static_cast<uint64_t*>(sample.base);
    check(PMPI_Win_lock_all(MPI_MODE_NOCHECK, window), "open a window");
    found.atomics_obstacle = atomics_defect(window);
    found.puts_are_unaided = is_unaided(session, window, words, false);
    found.atomics_are_unaided = found.puts_are_unaided && found.atomics_obstacle == nullptr &&
                                is_unaided(session, window, words, true);
    check(PMPI_Win_unlock_all(window), "close a window");
  }
  check(PMPI_Win_free(&window), "free a window");
  return found;
}

}  // namespace mpi
