// One send or receive of a native schedule.
#pragma once

#include <systole/mca/sched.h>
#include <systole/schedule.h>

#include <deque>
#include <memory>

#include "framework/util/text.hpp"

namespace systole::schedule {

struct Hook {
  explicit operator bool() const { return function != nullptr; }

  systole_schedule_hook_t function;
  void* argument;
};

struct Item {
  bool sends() const { return transfer.kind == SYSTOLE_SCHED_SEND; }
  size_t bytes() const { return systole_layout_size(&transfer.layout); }
  // Such as "a send of 64 bytes to PE 1".
  std::string describe() const {
    return cat(sends() ? "a send of " : "a receive of ", bytes(),
               sends() ? " bytes to PE " : " bytes from PE ", transfer.peer);
  }

  systole_sched_item_t transfer;
  int rank;  // the peer's, in the team
  Hook pre, post;
  std::shared_ptr<const std::vector<size_t>> offsets;  // what `transfer` points at
};

using Items = std::deque<Item>;

}  // namespace systole::schedule
