#include "streams.hpp"

#include <mutex>
#include <utility>

#include <systole/mca/support/sched/relay.hpp>

namespace basic {

StreamSetPool::~StreamSetPool() {
  for (StreamSet* set : given_back_) services->shared_free(set);
}

StreamSet* StreamSetPool::take() { return new (allocate_shared(sizeof(StreamSet))) StreamSet; }

void StreamSetPool::give_back(StreamSet* set) {
  const std::scoped_lock guard(lock_);
  given_back_.push_back(set);
  // Only when the list is full, and then with room to spare, so that each costs constant time.
  if (given_back_.size() != given_back_.capacity()) return;
  std::erase_if(given_back_, [](StreamSet* old) {
    // Acquire: the sender's last look comes before the memory's next use.
    if (old->has_sender.load(std::memory_order_acquire)) return false;
    services->shared_free(old);
    return true;
  });
  given_back_.reserve(2 * given_back_.size());
}

// What an item tells its match.
struct ItemStreams::ItemInfo {
  systole_layout_t layout;
  char* address;              // for a match on the same PE
  const size_t* own_offsets;  // the same
  Location offsets;           // a copy of them, for a peer
  Location buffer;            // of the first run, if all of the layout is in a segment
  Location packed;            // room for a packed copy, if a send is private and strided
  Location set;               // of a receive
  bool maps_peer;
  bool needs_relay;
};

ItemStreams::ItemStreams(const systole_sched_list_t& list,
                         std::span<const systole_sched_item_t> items, StreamSetPool& pool,
                         const StreamTuning& tuning)
    : pool_(pool), packed_(items.size()) {
  std::vector<ItemInfo> mine;
  mine.reserve(items.size());
  for (const systole_sched_item_t& item : items)
    mine.push_back(info_for(mine.size(), item, tuning));
  std::vector<ItemInfo> theirs(items.size());
  list.swap(&list, mine.data(), theirs.data(), sizeof(ItemInfo));

  stream_of_.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    stream_of_.push_back(route(i, items[i], mine[i], theirs[i]));
    if (packed_[i].buffer == nullptr)
      services->shared_free(std::exchange(packed_[i].copy, nullptr));
  }
  active_.reserve(streams_.size());
}

ItemStreams::~ItemStreams() {
  for (const Packed& packed : packed_) services->shared_free(packed.copy);
  for (void* offsets : shared_offsets_) services->shared_free(offsets);
  for (const auto& [pe, set] : outgoing_) {
    set->has_sender.store(false, std::memory_order_release);  // pairs with give_back
  }
  for (const auto& [pe, set] : incoming_) pool_.give_back(set);
}

ItemStreams::ItemInfo ItemStreams::info_for(size_t index, const systole_sched_item_t& item,
                                            const StreamTuning& tuning) {
  const bool packs = !layout::is_contiguous(item.layout) && item.peer != services->job->pe &&
                     std::cmp_less(item.layout.bytes, tuning.pack_below);
  ItemInfo info{.layout = item.layout,
                .address = static_cast<char*>(item.buffer),
                .own_offsets = item.offsets,
                .maps_peer = tuning.single_copy != 0 && PeerMemory(item.peer).is_mapped(),
                .needs_relay = packs || systole::support::device_of(item) >= 0};
  if (!info.maps_peer) return info;
  const layout::Extent extent(item);
  // An empty item needs no memory, so either end can finish it.
  info.buffer = extent.bytes == 0
                    ? Location{0, 0}
                    : Location::of(static_cast<char*>(item.buffer) - extent.below, extent.bytes);
  info.buffer.offset += extent.below;
  if (item.offsets != nullptr && info.buffer.is_shared()) {
    const size_t bytes = item.layout.count[0] * sizeof *item.offsets;
    void* copy = bytes <= packing_room_ ? services->shared_alloc(bytes) : nullptr;
    if (copy != nullptr) {
      packing_room_ -= bytes;
      shared_offsets_.push_back(std::memcpy(copy, item.offsets, bytes));
      info.offsets = Location::of(copy, bytes);
    } else {
      info.buffer = Location::of(&info, sizeof info);  // private
    }
  }
  if (item.kind == SYSTOLE_SCHED_RECV) {
    StreamSet*& set = incoming_[item.peer];
    if (set == nullptr) set = pool_.take();
    info.set = Location::of(set, sizeof *set);
  } else if (const size_t bytes = systole_layout_size(&item.layout);
             !info.buffer.is_shared() && !layout::is_contiguous(item.layout) &&
             bytes >= kSmallestPacked && bytes <= packing_room_) {
    packing_room_ -= bytes;
    packed_[index].copy = static_cast<char*>(services->shared_alloc(bytes));
    info.packed = Location::of(packed_[index].copy, bytes);
  }
  return info;
}

ItemStream* ItemStreams::route(size_t index, const systole_sched_item_t& item, ItemInfo mine,
                               ItemInfo theirs) {
  if (!mine.maps_peer) return nullptr;
  const bool sends = item.kind == SYSTOLE_SCHED_SEND;
  if (!theirs.maps_peer) {
    // Relaxed: only this PE will ever see it.
    if (!sends) incoming_[item.peer]->has_sender.store(false, std::memory_order_relaxed);
    return nullptr;
  }
  const PeerMemory peer(item.peer);
  if (sends) outgoing_[item.peer] = peer.at<StreamSet>(theirs.set);
  if (mine.needs_relay || theirs.needs_relay) return nullptr;

  const bool is_own = item.peer == services->job->pe;
  if (ItemInfo& send = sends ? mine : theirs;
      !is_own && send.packed.is_shared() && !(sends ? theirs : mine).buffer.is_shared()) {
    if (sends) packed_[index] = {packed_[index].copy, mine.address, mine.layout, mine.own_offsets};
    send.own_offsets = nullptr;
    send.buffer = send.packed;
    send.layout = layout::contiguous(systole_layout_size(&send.layout));
  }
  const ItemInfo& send = sends ? mine : theirs;
  const ItemInfo& receive = sends ? theirs : mine;
  bool sender_can = !is_own && receive.buffer.is_shared();
  bool receiver_can = is_own || send.buffer.is_shared();
  // Scattered elements had better stay in their owner's cache.
  if (sender_can && receiver_can &&
      (send.own_offsets == nullptr) != (receive.own_offsets == nullptr))
    (send.own_offsets != nullptr ? receiver_can : sender_can) = false;
  if (!sender_can && !receiver_can) return nullptr;
  const StreamSet::Copiers copiers = !sender_can     ? StreamSet::kReceiverOnly
                                     : !receiver_can ? StreamSet::kSenderOnly
                                                     : StreamSet::kBoth;
  ItemStream::Role role =
      (sends ? sender_can : receiver_can) ? ItemStream::kCopies : ItemStream::kWatches;
  if (sends && copiers == StreamSet::kBoth) role = ItemStream::kHelps;

  StreamState& state = (sends ? outgoing_ : incoming_)[item.peer]->streams[copiers];
  const ItemStream::End end = sends ? ItemStream::kSender : ItemStream::kReceiver;
  const bool goes_up = !is_own && sends == (item.peer > services->job->pe);
  ItemStream& stream =
      streams_.try_emplace({&state, end}, state, end, role, item.peer, goes_up).first->second;
  const ItemStream::Buffer here{mine.address, mine.layout, mine.own_offsets};
  ItemStream::Buffer there{theirs.address, theirs.layout, theirs.own_offsets};
  if (!is_own && role != ItemStream::kWatches) {
    there.address = peer.at(theirs.buffer);
    if (there.offsets != nullptr) there.offsets = peer.at<const size_t>(theirs.offsets);
  }
  stream.add(index, sends ? there : here, sends ? here : there);
  return &stream;
}

void ItemStreams::start(size_t first, size_t count) {
  const std::span streams(&stream_of_[first], count);
  for (size_t item = first; item < first + count; ++item) {
    ItemStream* stream = stream_of_[item];
    if (stream == nullptr) continue;
    if (!stream->in_flight()) active_.push_back(stream);
    stream->start();
    if (const auto& [copy, buffer, strided, offsets] = packed_[item]; buffer != nullptr) {
      const size_t bytes = systole_layout_size(&strided);
      layout::for_each_stretch({copy, layout::contiguous(bytes)}, {buffer, strided, offsets}, bytes,
                               copy_blocks);
    }
  }
  for (ItemStream* stream : streams) {
    if (stream != nullptr) stream->announce();
  }
}

bool ItemStreams::copy_as(ItemStream::Role role) {
  bool copied = false;
  for (ItemStream* stream : active_) copied |= stream->role() == role && stream->copy();
  return copied;
}

bool ItemStreams::advance(std::vector<size_t>& complete) {
  bool moved = copy_as(ItemStream::kCopies) || copy_as(ItemStream::kHelps);
  std::erase_if(active_, [&](ItemStream* stream) {
    moved |= stream->collect(complete);
    return !stream->in_flight();
  });
  return moved;
}

}  // namespace basic
