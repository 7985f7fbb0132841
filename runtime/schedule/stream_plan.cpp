#include "runtime/schedule/stream_plan.hpp"

#include <systole/coll.h>

#include <systole/mca/support/sched/layout.hpp>

namespace systole::schedule {
namespace {

namespace layout = support::layout;

// What the other end of an item needs in order to make the copy.
struct StreamCard {
  bool is_offered;  // it lies in the device heap, and has no index list
  systole_mca_remote_t place;
  systole_layout_t layout;
};

StreamCard card_of(Runtime& runtime, const Item& item) {
  StreamCard card{.layout = item.transfer.layout};
  if (item.bytes() == 0 || item.offsets != nullptr) return card;
  const layout::Extent extent(item.transfer);
  card.is_offered = runtime.memory().device_heap().locate(
      static_cast<char*>(item.transfer.buffer) - extent.below, extent.bytes, card.place);
  card.place.offset += extent.below;
  card.place.pe = runtime.job().pe;
  return card;
}

layout::Cursor start_of(const Item& item) {
  return {item.transfer.buffer, item.transfer.layout, item.transfer.offsets};
}

}  // namespace

StreamPlan::StreamPlan(Runtime& runtime, Team& team, const Items& items, const Matching& matching) {
  std::vector<StreamCard> mine;
  mine.reserve(items.size());
  for (const Item& item : items) mine.push_back(card_of(runtime, item));
  std::vector<StreamCard> theirs(items.size());
  matching.swap(mine.data(), theirs.data(), sizeof(StreamCard));

  const auto add = [&](char* dest, const char* source, const systole_rma_blocks_t& blocks) {
    copies.push_back({dest, source, blocks});
  };
  for (size_t i = 0; i < items.size() && works; ++i) {
    const Item& item = items[i];
    if (item.bytes() == 0) continue;
    works = runtime.devices().locate(item.transfer.buffer) != SYSTOLE_DEVICE_PAGEABLE;
    if (item.transfer.peer == runtime.job().pe) {
      if (item.sends())
        layout::for_each_device_copy(start_of(items[matching.match_of(i)]), start_of(item),
                                     item.bytes(), add);
      continue;
    }
    // The sender writes if it can, as a link carries writes faster than reads.
    const bool is_written = (item.sends() ? theirs : mine)[i].is_offered;
    if (is_written != item.sends()) continue;
    bool atomics = false;
    const char* there = theirs[i].is_offered
                            ? runtime.memory().device_heap().map(theirs[i].place, atomics)
                            : nullptr;
    works &= there != nullptr;
    if (!works) break;
    const layout::Cursor near = start_of(item);
    const layout::Cursor far(there, theirs[i].layout);
    layout::for_each_device_copy(is_written ? far : near, is_written ? near : far, item.bytes(),
                                 add);
  }
  uint8_t everywhere = works ? 1 : 0;
  systole_allreduce(team.handle, &everywhere, &everywhere, 1, SYSTOLE_UINT8, SYSTOLE_MIN);
  works = everywhere != 0;
}

}  // namespace systole::schedule
