#include "windows.hpp"

#include "trial.hpp"

namespace mpi {
namespace {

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
  int count = 0;
  while (services->segment(count) != nullptr) ++count;
  std::unique_ptr<Windows> all(new Windows(static_cast<size_t>(count)));
  for (int i = 0; i < count; ++i) {
    // MPI may want to write to any window's memory.
    const systole_mca_segment_t& segment = *services->segment(i);
    if (segment.writable == 0) continue;
    MPI_Win& window = all->windows_[static_cast<size_t>(i)].handle;
    window = create_window(session.comm, segment.base, segment.size, reason);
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
