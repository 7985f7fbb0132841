// The collectives of one team. They start in order; those in the shared area also end in order,
// while schedules run side by side.
#pragma once

#include <memory>
#include <utility>

#include "direct.hpp"
#include "flags.hpp"
#include "plans.hpp"
#include "rules.hpp"
#include "tree.hpp"

namespace basic {

class Team {
 public:
  Team(const systole_coll_team_t& view, const std::vector<Rule>& rules, int radix);

  // Collective and blocking, without the lock. After close no peer reads this PE's shared area.
  void open();
  void close();
  // Whether the members' placement allows it. For after open.
  bool can_run(const Algorithm& algorithm) const;

  // As in coll.h, and without the lock.
  bool try_barrier(uint64_t signature);
  bool try_broadcast(uint64_t signature, void* dest, const void* source, size_t bytes, int root);
  bool try_allreduce(uint64_t signature, void* dest, const void* source, systole_type_t type,
                     systole_reduction_t reduction);

  // The caller holds `lock` for these.
  // False if it had to be queued.
  bool start(Request& request);
  bool advance();
  bool poll(const Request& request) { return advance() || plans_.poll(request); }
  bool busy() const { return first_ != nullptr; }
  bool awaits(int pe) const;

  SpinLock lock;
  bool listed = false;

 private:
  struct Choice {
    Range bytes;
    const Algorithm* algorithm;
  };

  // For an operation whose smallest blocks go to "flags".
  struct Shortcut {
    size_t below = 0;        // bytes
    size_t tried_below = 0;  // the same without a request
    Flags::Advance advance = nullptr;
  };

  bool begin_try(systole_coll_op_t op, uint64_t signature, size_t bytes);
  bool try_tiny(systole_coll_op_t op, uint64_t signature, const void* source, size_t bytes,
                const auto& combine);
  void enqueue(Request& request);
  void choose(const Request& request);
  void run_alone(const Algorithm& algorithm, Request request);

  const systole_coll_team_t& view_;
  std::unique_ptr<SharedArea> area_;  // null unless all members are on this host
  std::array<std::vector<Choice>, SYSTOLE_COLL_N_OPS> choices_;

  std::array<Shortcut, SYSTOLE_COLL_N_OPS> shortcuts_;
  const int spin_count_ = spin_count();

  Request* first_ = nullptr;  // linked through module[0]
  Request* last_ = nullptr;
  std::atomic<bool> is_idle_ = true;      // no other thread will touch the area
  bool has_tried_ = false;                // and published, for the request that comes next
  const Algorithm* algorithm_ = nullptr;  // of the first; null until it has begun
  size_t next_choice_ = 0;
  Flags flags_;
  Flags::Advance advance_flags_ = nullptr;
  Direct direct_;
  std::unique_ptr<Tree> tree_;  // from its first use on
  TeamConfig config_;
  Plans plans_{config_};
};

inline bool Team::begin_try(systole_coll_op_t op, uint64_t signature, size_t bytes) {
  // Acquire: pairs with the end of `advance`.
  if (bytes >= shortcuts_[op].tried_below || !is_idle_.load(std::memory_order_acquire))
    return false;
  area_->begin(op, signature);
  area_->set_spin_count(spin_count_);
  return true;
}

inline bool Team::try_tiny(systole_coll_op_t op, uint64_t signature, const void* source,
                           size_t bytes, const auto& combine) {
  if (!begin_try(op, signature, bytes)) return false;
  SharedArea& area = *area_;
  Cell* cell = area.next_cell();
  if (cell == nullptr) return false;
  area.publish_tiny(*cell, source, bytes);
  if (!area.spin_for_tiny()) [[unlikely]] {
    has_tried_ = true;
    return false;
  }
  combine(area);
  area.finish();
  return true;
}

inline bool Team::try_barrier(uint64_t signature) {
  return try_tiny(SYSTOLE_COLL_BARRIER, signature, nullptr, 0, [](SharedArea&) {});
}

inline bool Team::try_broadcast(uint64_t signature, void* dest, const void* source, size_t bytes,
                                int root) {
  if (!begin_try(SYSTOLE_COLL_BROADCAST, signature, bytes)) return false;
  if (root == view_.rank) {
    Cell* cell = area_->next_cell();
    if (cell == nullptr) return false;
    systole_mca_copy(cell->data.data(), source, bytes);
    area_->publish(*cell);
  } else {
    if (!area_->has_published_soon(root)) return false;
    source = area_->data_of(root, true);
  }
  copy_bytes(dest, source, bytes);
  area_->finish();
  return true;
}

inline bool Team::try_allreduce(uint64_t signature, void* dest, const void* source,
                                systole_type_t type, systole_reduction_t reduction) {
  const auto attempt = [&](size_t bytes) {
    return try_tiny(SYSTOLE_COLL_ALLREDUCE, signature, source, bytes, [&](SharedArea& area) {
      area.combine_tiny(dest, bytes, 1, kernel_for(type, reduction));
    });
  };
  // The usual size is compiled by itself.
  return type == SYSTOLE_INT64 || type == SYSTOLE_UINT64 || type == SYSTOLE_DOUBLE
             ? attempt(sizeof(int64_t))
             : attempt(systole_type_size(type));
}

inline bool Team::start(Request& request) {
  const Shortcut& shortcut = shortcuts_[request.op];
  if (first_ != nullptr || block_bytes(request) >= shortcut.below) {
    enqueue(request);
    advance();
    return first_ == nullptr;
  }
  area_->begin(request);
  // A caller who is going to wait might as well do the first of that here, in a tighter loop.
  area_->set_spin_count(request.polled != 0 && !has_tried_ ? spin_count_ : 0);
  flags_ = {.published = std::exchange(has_tried_, false)};
  if (shortcut.advance(flags_, *area_, request) == Step::kDone) {
    systole_coll_complete(&request);
    return true;
  }
  algorithm_ = &kFlags;
  advance_flags_ = shortcut.advance;
  enqueue(request);
  return false;
}

}  // namespace basic
