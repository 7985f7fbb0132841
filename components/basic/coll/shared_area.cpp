#include "shared_area.hpp"

#include <chrono>

namespace basic {

SharedArea::SharedArea(const systole_coll_team_t& team)
    : team_(team),
      own_(static_cast<Page*>(std::memset(allocate_shared(sizeof(Page)), 0, sizeof(Page)))),
      shares_cpus_(services->job->crowded != 0 && team.size == services->job->n_pes),
      uses_tiny_(services->job->crowded == 0 && team.size <= SYSTOLE_MCA_FEW_PES) {}

SharedArea::~SharedArea() {
  services->shared_free(stages_);
  services->shared_free(own_);
}

void SharedArea::connect(const std::vector<Location>& locations) {
  members_.reserve(locations.size());
  for (int rank = 0; rank < team_.size; ++rank) {
    members_.push_back({nullptr, locations[static_cast<size_t>(rank)],
                        PeerMemory(systole_coll_team_pe(&team_, rank)), 0});
    if (uses_tiny_)
      tiny_cells_.push_back(
          &page_of(rank - rank % 2).tiny_cells.at(static_cast<size_t>(rank % 2) * 2));
  }
  if (uses_tiny_) own_tiny_ = tiny_cells_[static_cast<size_t>(team_.rank)];
}

void SharedArea::find_page(const Member& it) { it.page = it.memory.at<Page>(it.location); }

void SharedArea::wake_readers() {
  const Request request{.op = op_, .team = &team_};
  const Shape shape(request);
  if (shape.to_root()) return services->wake(systole_coll_team_pe(&team_, root_));
  // Where all wait for all, only the last to come wakes the others. The fence makes sure that there
  // is a last; the loads are then only hints. One that is missing may be asleep until this PE has
  // finished an earlier round.
  if (shape.all_read_all()) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (int rank = 0; rank < team_.size; ++rank) {
      if (cell_of(rank).round.load(std::memory_order_relaxed) < round_)
        return services->wake(systole_coll_team_pe(&team_, rank));
    }
  }
  constexpr int kMostOneByOne = 4;
  if (team_.size == services->job->n_pes || team_.size > kMostOneByOne) return services->wake(-1);
  for (int rank = 0; rank < team_.size; ++rank) services->wake(systole_coll_team_pe(&team_, rank));
}

void SharedArea::publish_to(Cell& cell, std::span<const int> readers) {
  stamp(cell);
  if (!any_asleep()) return;
  for (const int rank : readers) services->wake(systole_coll_team_pe(&team_, rank));
}

char* SharedArea::stage(Cell& cell) {
  if (!all_finished(stage_rounds_[next_stage_])) return nullptr;
  if (stages_ == nullptr) {
    stages_ = static_cast<char*>(allocate_shared(kStages * kStageBytes));
    stages_location_ = Location::of(stages_, kStages * kStageBytes);
  }
  const size_t offset = next_stage_ * kStageBytes;
  stage_rounds_[next_stage_] = round_;
  next_stage_ = (next_stage_ + 1) % kStages;
  cell.buffers.source = {stages_location_.segment, stages_location_.offset + offset};
  return stages_ + offset;
}

bool SharedArea::look_for_finished(uint64_t round) {
  uint64_t least = UINT64_MAX;
  for (int rank = 0; rank < team_.size; ++rank) {
    if (rank == team_.rank) continue;
    Member& peer = members_[static_cast<size_t>(rank)];
    // Acquire: its reads of this PE's cells are over.
    if (peer.finished < round)
      peer.finished = page_of(rank).finished.load(std::memory_order_acquire);
    if (peer.finished < round) {
      missing_cells_ = {};
      missing_finish_ = round;
      return false;
    }
    least = std::min(least, peer.finished);
  }
  all_finished_ = least;
  return true;
}

// When all who are missing run on other CPUs, yielding would only wake PEs that wait as well, and
// whoever is switched in when the last cell comes is late by a switch. So spin, once and briefly.
bool SharedArea::spin_for_other_cpus(int first_missing) {
  // Relaxed throughout: these are hints, and the caller reads the flags again.
  const auto is_missing = [&](int rank) {
    return rank != team_.rank && cell_of(rank).round.load(std::memory_order_relaxed) != round_;
  };
  const int cpu = sched_getcpu();
  if (own_->cpu.load(std::memory_order_relaxed) != cpu)
    own_->cpu.store(cpu, std::memory_order_relaxed);
  if (spun_round_ == round_) return false;
  for (int rank = first_missing; rank < team_.size; ++rank) {
    if (page_of(rank).cpu.load(std::memory_order_relaxed) == cpu && is_missing(rank)) return false;
  }
  spun_round_ = round_;
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(10);
  for (int rank = first_missing; rank < team_.size; ++rank) {
    while (is_missing(rank)) {
      if (std::chrono::steady_clock::now() > end) return false;
    }
  }
  return true;
}

bool SharedArea::others_have_finished() { return all_finished(round_); }

bool SharedArea::awaits(int rank) const {
  if (rank == team_.rank) return false;
  return missing_cells_.has(rank)
             ? cell_of(rank).round != round_
             : missing_finish_ != 0 && page_of(rank).finished < missing_finish_;
}

// The runtime names both calls, but only once that PE waits too, which may be much later.
void SharedArea::mismatch(int rank) {
  constexpr std::chrono::seconds kTimeForRuntime{3};
  const auto now = std::chrono::steady_clock::now();
  if (mismatched_at_ == decltype(mismatched_at_)()) mismatched_at_ = now;
  missing_cells_ = {};
  missing_finish_ = 0;
  if (now - mismatched_at_ < kTimeForRuntime) return;
  mismatched_at_ = decltype(mismatched_at_)::max();
  services->warn(cat(function_,
                     ": this collective call, or an earlier one on its team, does not match PE ",
                     systole_coll_team_pe(&team_, rank),
                     "'s; the job ends with both calls when that PE next waits")
                     .c_str());
}

}  // namespace basic
