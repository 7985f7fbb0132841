// A team's shared memory on one host. Collectives go in numbered rounds: in each, a PE may publish
// one cell of its own, and reads those of others. Every flag has one writer and only counts up.
#pragma once

#include <array>
#include <chrono>
#include <span>
#include <vector>

#include "../reduce.hpp"
#include "shape.hpp"

namespace basic {

// What one PE publishes in one round: a flag, with the data or where they are.
struct alignas(kLinePair) Cell {
  static constexpr size_t kInlineBytes = kLinePair - 16;

  std::atomic<uint64_t> round;  // written last
  uint64_t signature;           // of the call, so that PEs in different calls notice
  union {
    std::array<char, kInlineBytes> data;
    struct {
      Location source;
      Location dest;
    } buffers;
  };
};
static_assert(sizeof(Cell) == kLinePair);

// For the smallest collectives in which each PE reads every other. Two ranks keep their tiny cells
// in one cache line, so the transfer that lets a PE write its own brings it its partner's, and the
// others have half as many lines to fetch.
struct TinyCell {
  static constexpr size_t kBytes = 8;

  std::atomic<uint64_t> stamp;  // the round and the signature; written last
  std::array<char, kBytes> data;
};

class SharedArea {
 public:
  static constexpr size_t kStageBytes = size_t{64} << 10U;

  explicit SharedArea(const systole_coll_team_t& team);
  ~SharedArea();
  SharedArea(const SharedArea&) = delete;
  SharedArea& operator=(const SharedArea&) = delete;

  Location own_location() const { return Location::of(own_, sizeof *own_); }
  void connect(const std::vector<Location>& locations);

  // Starts a call, which may take several rounds.
  void begin(const Request& request);
  void begin(systole_coll_op_t op, uint64_t signature) {
    op_ = op;
    signature_ = signature;
  }
  // How often a flag that is not set is read again, until the first time that is in vain.
  void set_spin_count(int polls) { spin_count_ = polls; }

  // This round's cell, or null while a peer may still be reading the one that it replaces.
  Cell* next_cell() {
    return round_ <= kCells || all_finished(round_ - kCells) ? &own_->cells[round_ % kCells]
                                                             : nullptr;
  }
  // The same for a buffer of kStageBytes, which the cell then names as its source.
  char* stage(Cell& cell);
  // Where this round's data goes: in the cell or in such a buffer. Null while there is no room.
  char* next_data(bool is_inline, Cell*& cell) {
    cell = next_cell();
    if (cell == nullptr) return nullptr;
    return is_inline ? cell->data.data() : stage(*cell);
  }
  void publish(Cell& cell) {
    stamp(cell);
    if (any_asleep()) [[unlikely]]
      wake_readers();
  }
  // The same where only these ranks read it.
  void publish_to(Cell& cell, std::span<const int> readers);

  // Whether these ranks have all published in this round. It goes on where it last stopped.
  bool have_published(Ranks ranks);
  // For one rank, and without leaving word of what is missing.
  bool has_published_soon(int rank);
  const Cell& cell_of(int rank) const { return page_of(rank).cells[round_ % kCells]; }
  char* at(int rank, Location location) const { return member(rank).memory.at(location); }
  const char* data_of(int rank, bool is_inline) const {
    return is_inline ? cell_of(rank).data.data() : at(rank, cell_of(rank).buffers.source);
  }

  // The same with tiny cells. An empty cell is published too, for a PE in another call to see.
  bool fits_tiny(size_t bytes) const { return bytes <= TinyCell::kBytes && uses_tiny_; }
  void publish_tiny(Cell& cell, const void* data, size_t bytes);
  bool have_published_tiny() { return spin_for_tiny() || have_published({next_rank_, team_.size}); }
  bool spin_for_tiny();
  // In rank order, so that all PEs get the same bits.
  void combine_tiny(void* dest, size_t bytes, size_t count, Kernel kernel) const {
    const void* sum = tiny_of(0).data.data();
    for (int rank = 1; rank < team_.size; ++rank, sum = dest)
      kernel(dest, sum, tiny_of(rank).data.data(), count);
    if (team_.size == 1) systole_mca_copy(dest, sum, bytes);
  }

  // Ends this PE's round: it has read all that it needs.
  void finish() {
    own_->finished.store(round_++, std::memory_order_release);  // peers may overwrite what it read
    next_rank_ = 0;
  }
  bool others_have_finished();
  // For an algorithm that knows all to have begun the round before this one.
  void note_all_began_last_round() { all_finished_ = std::max(all_finished_, round_ - 2); }

  // Whether the last thing that this PE found missing needs that rank to act.
  bool awaits(int rank) const;

 private:
  // How far a PE may run ahead of the slowest.
  static constexpr uint64_t kCells = 16;
  static constexpr size_t kStages = 4;

  struct Page {
    alignas(kLinePair) std::atomic<uint64_t> finished;
    alignas(kLinePair) std::atomic<int> cpu;  // where its PE last waited; only in a crowded job
    // Of an even rank and the next, two each: neither can be more than one ahead of any reader.
    alignas(kLinePair) std::array<TinyCell, 4> tiny_cells;
    std::array<Cell, kCells> cells;
  };

  struct Member {
    mutable Page* page;  // null until it is needed, as finding it may map that PE's memory
    Location location;
    PeerMemory memory;
    uint64_t finished;  // at least; what its cells imply saves reading its counter
  };

  const Member& member(int rank) const { return members_[static_cast<size_t>(rank)]; }
  Page& page_of(int rank) const {
    const Member& it = member(rank);
    if (it.page == nullptr) [[unlikely]]
      find_page(it);
    return *it.page;
  }
  [[gnu::cold, gnu::noinline]] static void find_page(const Member& it);
  TinyCell& tiny_of(int rank) const {
    return tiny_cells_[static_cast<size_t>(rank)][tiny_count_ % 2];
  }
  void stamp(Cell& cell) const {
    cell.signature = signature_;
    cell.round.store(round_, std::memory_order_release);  // with it come the data
  }
  bool any_asleep() const { return __atomic_load_n(sleepers_, __ATOMIC_RELAXED) != 0; }
  [[gnu::cold, gnu::noinline]] void wake_readers();
  uint64_t tiny_stamp() const { return round_ + signature_; }
  bool all_finished(uint64_t round) { return round <= all_finished_ || look_for_finished(round); }
  bool look_for_finished(uint64_t round);
  bool spin_for_other_cpus(int first_missing);
  [[gnu::cold, gnu::noinline]] void mismatch(int rank);

  const systole_coll_team_t& team_;
  Page* own_;
  std::vector<Member> members_;
  std::vector<TinyCell*> tiny_cells_;  // two for each rank
  TinyCell* own_tiny_ = nullptr;
  const uint32_t* const sleepers_ = services->job->sleepers;
  systole_coll_op_t op_{};
  int root_ = 0;
  uint64_t round_ = 1;
  uint64_t all_finished_ = 0;
  int next_rank_ = 0;
  int spin_count_ = 0;
  // Whether PEs share CPUs, and all that might use this one are in the team.
  bool shares_cpus_;
  // PEs that take turns on a CPU gain nothing from them, and large teams use the tree.
  bool uses_tiny_;
  bool is_signed_ = services->job->signed_collectives != 0;
  uint64_t tiny_count_ = 0;
  uint64_t spun_round_ = 0;
  uint64_t signature_ = 0;
  const char* function_ = nullptr;

  char* stages_ = nullptr;
  Location stages_location_;
  std::array<uint64_t, kStages> stage_rounds_{};
  size_t next_stage_ = 0;

  Ranks missing_cells_{};
  uint64_t missing_finish_ = 0;
  std::chrono::steady_clock::time_point mismatched_at_;
};

inline void SharedArea::begin(const Request& request) {
  function_ = request.function;
  root_ = request.root;
  begin(request.op, signature_of(request, is_signed_));
}

inline bool SharedArea::have_published(Ranks ranks) {
  const uint64_t round = round_;
  for (int rank = std::max(next_rank_, ranks.first); rank < ranks.end; ++rank) {
    if (rank == team_.rank) continue;
    const Cell& cell = cell_of(rank);
    // Acquire: with the round come the data.
    for (int polls = spin_count_; cell.round.load(std::memory_order_acquire) != round;) {
      if (polls-- > 0) continue;
      if (shares_cpus_ && ranks.end - ranks.first == team_.size && spin_for_other_cpus(rank))
        continue;
      spin_count_ = 0;
      next_rank_ = rank;
      missing_cells_ = ranks;
      missing_finish_ = 0;
      return false;
    }
    if (cell.signature != signature_) [[unlikely]] {
      mismatch(rank);
      return false;
    }
    members_[static_cast<size_t>(rank)].finished = round - 1;
  }
  return true;
}

inline void SharedArea::publish_tiny(Cell& cell, const void* data, size_t bytes) {
  TinyCell& tiny = own_tiny_[++tiny_count_ % 2];
  systole_mca_copy(tiny.data.data(), data, bytes);
  tiny.stamp.store(tiny_stamp(), std::memory_order_release);  // with it come the data
  publish(cell);
}

inline bool SharedArea::has_published_soon(int rank) {
  const Cell& cell = cell_of(rank);
  // Acquire: with the round come the data.
  for (int polls = spin_count_; cell.round.load(std::memory_order_acquire) != round_;) {
    if (polls-- == 0) return false;
  }
  members_[static_cast<size_t>(rank)].finished = round_ - 1;
  return cell.signature == signature_;
}

// After a failure, the cell that follows a tiny cell tells of a PE that is in another call.
inline bool SharedArea::spin_for_tiny() {
  const uint64_t expected = tiny_stamp();
  const int me = team_.rank;
  for (int rank = next_rank_, size = team_.size; rank < size; ++rank) {
    if (rank == me) continue;
    const TinyCell& tiny = tiny_of(rank);
    // Acquire: with the stamp come the data.
    for (int polls = spin_count_; tiny.stamp.load(std::memory_order_acquire) != expected;) {
      if (polls-- > 0) continue;
      spin_count_ = 0;
      next_rank_ = rank;
      return false;
    }
  }
  all_finished_ = round_ - 1;
  return true;
}

}  // namespace basic
