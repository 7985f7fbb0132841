#include "streams.hpp"

#include <mutex>

#include <systole/mca/support/sched/relay.hpp>

namespace basic {

Junctions::~Junctions() {
  for (Junction* junction : given_back_) services->shared_free(junction);
}

Junction* Junctions::take() { return new (allocate_shared(sizeof(Junction))) Junction; }

void Junctions::give_back(Junction* junction) {
  const std::scoped_lock guard(lock_);
  given_back_.push_back(junction);
  // Only when the list is full, and then with room to spare, so that each costs constant time.
  if (given_back_.size() != given_back_.capacity()) return;
  std::erase_if(given_back_, [](Junction* old) {
    // Acquire: the sender's last look comes before the memory's next use.
    if (old->has_sender.load(std::memory_order_acquire)) return false;
    services->shared_free(old);
    return true;
  });
  given_back_.reserve(2 * given_back_.size());
}

// What an item tells its match.
struct ItemStreams::Card {
  systole_layout_t layout;
  char* address;      // for a match on the same PE
  Location buffer;    // of the first run, if all of the layout is in a segment
  Location junction;  // of a receive
  bool maps_peer;
  bool needs_relay;
};

ItemStreams::ItemStreams(const systole_sched_list_t& list,
                         std::span<const systole_sched_item_t> items, Junctions& junctions,
                         const StreamTuning& tuning)
    : junctions_(junctions) {
  std::vector<Card> mine;
  mine.reserve(items.size());
  for (const systole_sched_item_t& item : items) mine.push_back(card_for(item, tuning));
  std::vector<Card> theirs(items.size());
  list.swap(&list, mine.data(), theirs.data(), sizeof(Card));

  lane_of_.reserve(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    lane_of_.push_back(route(i, items[i], mine[i], theirs[i]));
  }
  active_.reserve(streams_.size());
}

ItemStreams::~ItemStreams() {
  for (const auto& [pe, junction] : outgoing_) {
    junction->has_sender.store(false, std::memory_order_release);  // pairs with give_back
  }
  for (const auto& [pe, junction] : incoming_) junctions_.give_back(junction);
}

ItemStreams::Card ItemStreams::card_for(const systole_sched_item_t& item,
                                        const StreamTuning& tuning) {
  const bool packs = !layout::is_contiguous(item.layout) && item.peer != services->job->pe &&
                     std::cmp_less(item.layout.bytes, tuning.pack_below);
  Card card{.layout = item.layout,
            .address = static_cast<char*>(item.buffer),
            .maps_peer = tuning.single_copy != 0 && PeerMemory(item.peer).is_mapped(),
            .needs_relay = packs || systole::support::device_of(item) >= 0};
  if (!card.maps_peer) return card;
  const layout::Extent extent(item.layout);
  // An empty item needs no memory, so either end can finish it.
  card.buffer = extent.bytes == 0
                    ? Location{0, 0}
                    : Location::of(static_cast<char*>(item.buffer) - extent.below, extent.bytes);
  card.buffer.offset += extent.below;
  if (item.kind == SYSTOLE_SCHED_RECV) {
    Junction*& junction = incoming_[item.peer];
    if (junction == nullptr) junction = junctions_.take();
    card.junction = Location::of(junction, sizeof *junction);
  }
  return card;
}

ItemStream* ItemStreams::route(size_t index, const systole_sched_item_t& item, const Card& mine,
                               const Card& theirs) {
  if (!mine.maps_peer) return nullptr;
  const bool sends = item.kind == SYSTOLE_SCHED_SEND;
  if (!theirs.maps_peer) {
    // Relaxed: only this PE will ever see it.
    if (!sends) incoming_[item.peer]->has_sender.store(false, std::memory_order_relaxed);
    return nullptr;
  }
  const PeerMemory peer(item.peer);
  if (sends) outgoing_[item.peer] = peer.at<Junction>(theirs.junction);
  if (mine.needs_relay || theirs.needs_relay) return nullptr;

  const bool is_own = item.peer == services->job->pe;
  const bool sender_can = !is_own && (sends ? theirs : mine).buffer.is_shared();
  const bool receiver_can = is_own || (sends ? mine : theirs).buffer.is_shared();
  if (!sender_can && !receiver_can) return nullptr;
  const Junction::Copiers copiers = !sender_can     ? Junction::kReceiverOnly
                                    : !receiver_can ? Junction::kSenderOnly
                                                    : Junction::kBoth;
  ItemStream::Role role =
      (sends ? sender_can : receiver_can) ? ItemStream::kCopies : ItemStream::kWatches;
  if (sends && copiers == Junction::kBoth) role = ItemStream::kHelps;

  StreamState& state = (sends ? outgoing_ : incoming_)[item.peer]->streams[copiers];
  const ItemStream::End end = sends ? ItemStream::kSender : ItemStream::kReceiver;
  const bool goes_up = !is_own && sends == (item.peer > services->job->pe);
  ItemStream& stream = streams_.try_emplace({&state, end}, state, end, role, goes_up).first->second;
  const ItemStream::Buffer here{mine.address, mine.layout};
  ItemStream::Buffer there{theirs.address, theirs.layout};
  if (!is_own) there.address = role != ItemStream::kWatches ? peer.at(theirs.buffer) : nullptr;
  stream.add(index, sends ? there : here, sends ? here : there);
  return &stream;
}

void ItemStreams::start(size_t first, size_t count) {
  const std::span streams(&lane_of_[first], count);
  for (ItemStream* stream : streams) {
    if (stream == nullptr) continue;
    if (!stream->in_flight()) active_.push_back(stream);
    stream->start();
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
