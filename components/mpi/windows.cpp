#include "windows.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string_view>

namespace mpi {
namespace {

// Collective. The window, or MPI_WIN_NULL on all PEs with the reason.
MPI_Win create(MPI_Comm comm, void* base, size_t bytes, std::string& reason) {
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

// Collective. Why windows will not do, or nothing.
std::string try_sample(MPI_Comm comm) {
  const Sample sample;
  std::string reason;
  MPI_Win window = create(comm, sample.base, Sample::kBytes, reason);
  if (window == MPI_WIN_NULL) return reason;
  int* model = nullptr;
  int found = 0;
  PMPI_Win_get_attr(window, MPI_WIN_MODEL, static_cast<void*>(&model), &found);
  // In the separate model a PE's loads need not see its peers' puts.
  if (!holds_for_all(comm, found != 0 && *model == MPI_WIN_UNIFIED)) {
    reason = "MPI's windows do not have the unified memory model";
  } else if (!holds_for_all(comm, sample.is_sparse())) {
    reason = "MPI makes a window's memory resident, and the heap is sparse";
  }
  check(PMPI_Win_free(&window), "free a window");
  return reason;
}

// A value as MPI reads it from memory.
union Word {
  Word(uint64_t value, size_t size) : wide(value) {
    if (size == 4) narrow = static_cast<uint32_t>(value);
  }
  uint64_t value(size_t size) const { return size == 4 ? narrow : wide; }

  uint32_t narrow;
  uint64_t wide;
};

MPI_Datatype type_of(const Amo& amo) { return amo.size == 4 ? MPI_UINT32_T : MPI_UINT64_T; }

MPI_Op operator_of(const Amo& amo) {
  switch (amo.operation) {
    case Amo::kSwap: return MPI_REPLACE;
    case Amo::kAdd: return MPI_SUM;
    case Amo::kAnd: return MPI_BAND;
    case Amo::kOr: return MPI_BOR;
    case Amo::kXor: return MPI_BXOR;
    default: return MPI_NO_OP;
  }
}

MPI_Aint displacement(systole_mca_remote_t place, size_t more = 0) {
  return static_cast<MPI_Aint>(place.offset + more);
}

}  // namespace

std::unique_ptr<Windows> Windows::open(const Session& session, std::string& reason) {
  reason = try_sample(session.comm);
  if (!reason.empty()) return nullptr;
  int count = 0;
  while (services->segment(count) != nullptr) ++count;
  std::unique_ptr<Windows> all(new Windows(static_cast<size_t>(count)));
  for (int i = 0; i < count; ++i) {
    // MPI may want to write to any window's memory.
    const systole_mca_segment_t& segment = *services->segment(i);
    if (segment.writable == 0) continue;
    MPI_Win& window = all->windows_[static_cast<size_t>(i)].handle;
    window = create(session.comm, segment.base, segment.size, reason);
    if (window == MPI_WIN_NULL) return nullptr;
    check(PMPI_Win_lock_all(MPI_MODE_NOCHECK, window), "open a window");
  }
  return all;
}

Windows::~Windows() {
  for (Window& window : windows_) {
    if (window.handle == MPI_WIN_NULL) continue;
    check(PMPI_Win_unlock_all(window.handle), "close a window");
    check(PMPI_Win_free(&window.handle), "free a window");
  }
}

const char* Windows::atomics_defect() const {
#if defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION < 5
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  PMPI_Win_get_name(windows_.front().handle, name.data(), &length);
  if (std::string_view(name.data()).starts_with("rdma")) {
    return "Open MPI 4's osc/rdma crashes in a 64-bit MPI_Compare_and_swap";
  }
#endif
  return nullptr;
}

void Windows::put(systole_mca_remote_t dest, const void* source, size_t bytes, bool blocking) {
  Window& target = window(dest);
  for (size_t at = 0; at < bytes; at += kPiece) {
    const auto count = static_cast<int>(std::min(kPiece, bytes - at));
    check(PMPI_Put(static_cast<const char*>(source) + at, count, MPI_BYTE, dest.pe,
                   displacement(dest, at), count, MPI_BYTE, target.handle),
          "put to", dest.pe);
  }
  ++target.issued;
  if (blocking) check(PMPI_Win_flush_local(dest.pe, target.handle), "put to", dest.pe);
}

void Windows::get(void* dest, systole_mca_remote_t source, size_t bytes, bool blocking) {
  Window& target = window(source);
  for (size_t at = 0; at < bytes; at += kPiece) {
    const auto count = static_cast<int>(std::min(kPiece, bytes - at));
    check(PMPI_Get(static_cast<char*>(dest) + at, count, MPI_BYTE, source.pe,
                   displacement(source, at), count, MPI_BYTE, target.handle),
          "get from", source.pe);
  }
  if (blocking) {
    check(PMPI_Win_flush_local(source.pe, target.handle), "get from", source.pe);
  } else {
    ++target.issued;
  }
}

void Windows::update(systole_mca_remote_t word, const Amo& amo) {
  Window& target = window(word);
  const Word operand(amo.value, amo.size);
  check(PMPI_Accumulate(&operand, 1, type_of(amo), word.pe, displacement(word), 1, type_of(amo),
                        operator_of(amo), target.handle),
        "update a word on", word.pe);
  ++target.issued;
  // The operand is on this stack.
  check(PMPI_Win_flush_local(word.pe, target.handle), "update a word on", word.pe);
}

uint64_t Windows::fetch(systole_mca_remote_t word, const Amo& amo) {
  MPI_Win handle = window(word).handle;
  const Word operand(amo.value, amo.size);
  const Word expected(amo.expected, amo.size);
  Word old(0, amo.size);
  check(amo.operation == Amo::kCompareSwap
            ? PMPI_Compare_and_swap(&operand, &expected, &old, type_of(amo), word.pe,
                                    displacement(word), handle)
            : PMPI_Fetch_and_op(&operand, &old, type_of(amo), word.pe, displacement(word),
                                operator_of(amo), handle),
        "update a word on", word.pe);
  check(PMPI_Win_flush(word.pe, handle), "update a word on", word.pe);
  return old.value(amo.size);
}

// The counts are sequentially consistent, which costs little beside a call of MPI. An operation is
// counted after it starts, so a flush completes all that were counted before it.
void Windows::quiet(int pe) {
  for (Window& window : windows_) {
    const uint64_t issued = window.issued;
    if (issued == window.completed) continue;
    if (pe >= 0) {
      check(PMPI_Win_flush(pe, window.handle), "complete operations on", pe);
    } else {
      check(PMPI_Win_flush_all(window.handle), "complete operations on a window");
      window.completed = issued;
    }
  }
}

}  // namespace mpi
