#include "runtime/dataflow/transport.hpp"

#include "framework/diag/messages.hpp"

namespace systole::prt {
namespace {

constexpr uint64_t kBatchTag = 0;
constexpr uint64_t kDataTag = 1;
// Sets the team's arrays apart from its collectives, packets and schedules.
constexpr uint64_t kContextSalt = 0x7072745f76736121;

}  // namespace

Transport::Transport(const Group& group, const Stack& channels, const PacketCache& packets,
                     Watching watching)
    : recorder(watching),
      group_(group),
      channels_(channels),
      packets_(packets),
      by_rank_(static_cast<size_t>(group.size())) {}

std::vector<int> Transport::tree_neighbours() const {
  const int me = group_.rank();
  std::vector<int> ranks;
  if (me > 0) ranks.push_back((me - 1) / 2);
  for (const int64_t child : {int64_t{me} * 2 + 1, int64_t{me} * 2 + 2}) {
    if (child < group_.size()) ranks.push_back(static_cast<int>(child));
  }
  return ranks;
}

void Transport::connect(int rank) {
  std::unique_ptr<Neighbour>& peer = by_rank_[static_cast<size_t>(rank)];
  if (peer) return;
  const int pe = group_.pe_of(rank);
  peer = std::make_unique<Neighbour>(Neighbour{pe, channels_.table<systole_channel_module_t>(pe)});
  neighbours_.push_back(peer.get());
}

void Transport::open(std::vector<Queue*> queues) {
  queues_ = std::move(queues);
  for (const int rank : tree_neighbours()) connect(rank);
  for (Neighbour* peer : neighbours_) {
    peer->inbox.packet = allocate(kBatchBytes);
    listen(*peer);
  }
}

Packet* Transport::allocate(size_t size) {
  Packet* packet = packets_.allocate(size);
  if (packet == nullptr) fail("prt_vsa_run", "out of memory for a packet of ", size, " bytes");
  return packet;
}

Transport::Transfer Transport::describe(const Neighbour& peer, uint64_t tag, Packet* packet,
                                        size_t bytes) const {
  return {.request = {.peer = peer.pe,
                      .context = group_.team().view.id ^ kContextSalt,
                      .tag = tag,
                      .buffer = packet->data,
                      .bytes = bytes,
                      .function = "prt_vsa_run"},
          .packet = packet,
          .start = recorder.draws() ? Recorder::now() : 0};
}

void Transport::append(Neighbour& peer, const Record& record, const void* data) {
  const size_t inside = data != nullptr ? record.size : 0;
  if (peer.filled + sizeof record + inside > kBatchBytes) flush(peer);
  if (peer.batch == nullptr) peer.batch = allocate(kBatchBytes);
  if (!std::exchange(peer.listed, true)) unflushed_.push_back(&peer);
  char* end = static_cast<char*>(peer.batch->data) + peer.filled;
  std::memcpy(end, &record, sizeof record);
  if (inside != 0) std::memcpy(end + sizeof record, data, inside);
  peer.filled += sizeof record + inside;
  ++sent;
}

void Transport::start_send(Neighbour& peer, uint64_t tag, Packet* packet, size_t bytes) {
  peer.module->send(&peer.sends.emplace_back(describe(peer, tag, packet, bytes)).request);
  reap_sends(peer);
}

bool Transport::reap_sends(Neighbour& peer) {
  bool any = false;
  for (; !peer.sends.empty() && is_done(peer.sends.front().request); peer.sends.pop_front()) {
    draw(Activity::kOutbound, peer.sends.front());
    packets_.release(peer.sends.front().packet);
    any = true;
  }
  return any;
}

void Transport::draw(Activity activity, const Transfer& transfer) {
  if (!recorder.draws()) return;
  recorder.draw(activity,
                {.start = transfer.start, .end = Recorder::now(), .bytes = transfer.request.bytes});
}

void Transport::send_packet(const Channel& channel, Packet* packet) {
  Neighbour& peer = neighbour(channel.far_rank);
  const Record record{channel.far_port, packet->size, packet->cost, Kind::kPacket};
  if (packet->size <= kLargestInline) return append(peer, record, packet->data);
  append(peer, record);
  flush(peer);
  packet->retain(true);
  start_send(peer, kDataTag, packet, packet->size);
}

void Transport::share_next(const Channel& channel) {
  append(neighbour(channel.far_rank), {.port = channel.far_port, .kind = Kind::kShare});
}

void Transport::send_credit(const Channel& channel, int32_t amount) {
  append(neighbour(channel.far_rank), {channel.far_port, 0, amount, Kind::kCredit});
}

void Transport::send_stop() {
  if (std::exchange(stop_sent_, true)) return;
  for (const int rank : tree_neighbours()) append(neighbour(rank), {.kind = Kind::kStop});
  flush();
}

void Transport::flush(Neighbour& peer) {
  if (peer.batch == nullptr) return;
  start_send(peer, kBatchTag, std::exchange(peer.batch, nullptr), std::exchange(peer.filled, 0));
}

void Transport::flush() {
  for (Neighbour* peer : unflushed_) {
    flush(*peer);
    peer->listed = false;
  }
  unflushed_.clear();
}

bool Transport::flush_if_due() {
  constexpr int64_t kShare = 8;
  constexpr int64_t kLeastNanoseconds = 10'000;
  constexpr int64_t kMostNanoseconds = 100'000;
  if (unflushed_.empty()) return true;
  const int64_t start = Recorder::now();
  if (start < next_flush_) return false;
  flush();
  const int64_t end = Recorder::now();
  next_flush_ = end + std::clamp((end - start) * kShare, kLeastNanoseconds, kMostNanoseconds);
  return true;
}

void Transport::listen(Neighbour& peer) {
  peer.inbox = describe(peer, kBatchTag, peer.inbox.packet, kBatchBytes);
  peer.module->recv(&peer.inbox.request);
}

void Transport::hand_to_worker(const Vdp& vdp, const Message& message, Found& found) {
  queues_[static_cast<size_t>(vdp.place)]->post(message);
  ++found.posted;
  ++received;
}

void Transport::read_batch(Neighbour& peer, Found& found) {
  if (recorder.draws()) peer.inbox.start = Recorder::now();
  Unpacker batch({static_cast<const char*>(peer.inbox.request.buffer), peer.inbox.request.bytes});
  while (!batch.done()) {
    const auto record = batch.next<Record>();
    switch (record.kind) {
      case Kind::kPacket: read_packet(peer, record, batch, found); break;
      case Kind::kShare: peer.sharers.push_back(static_cast<Input*>(record.port)); break;
      case Kind::kCredit:
        hand_to_worker(*static_cast<Output*>(record.port)->channel->vdp,
                       {record.port, nullptr, record.cost}, found);
        break;
      case Kind::kStop:
        found.stop = true;
        ++received;
        break;
      case Kind::kGoodbye:
        peer.said_goodbye = true;
        packets_.release(peer.inbox.packet);
        return;
    }
  }
  draw(Activity::kInbound, peer.inbox);
  listen(peer);
}

void Transport::read_packet(Neighbour& peer, const Record& record, Unpacker& batch, Found& found) {
  auto* input = static_cast<Input*>(record.port);
  Packet* packet = allocate(record.size);
  packet->cost = record.cost;
  const bool inside = record.size <= kLargestInline;
  if (inside) {
    batch.bytes(record.size).copy(static_cast<char*>(packet->data), record.size);
    if (peer.arrivals.empty() && peer.sharers.empty())
      return hand_to_worker(*input->vdp, {input, packet, 0}, found);
  }
  Transfer& arrival = peer.arrivals.emplace_back(describe(peer, kDataTag, packet, record.size));
  arrival.input = input;
  if (inside) {
    arrival.request.done = 1;
  } else {
    peer.module->recv(&arrival.request);
  }
  for (Input* sharer : peer.sharers) {
    packet->retain(true);
    peer.arrivals.push_back({.request = {.done = 1}, .packet = packet, .input = sharer});
  }
  peer.sharers.clear();
}

void Transport::poll(Neighbour& peer, Found& found) {
  found.moved |= reap_sends(peer);
  // A bound, so that a fast sender cannot keep this thread here.
  for (int left = 16; left > 0 && !peer.said_goodbye && is_done(peer.inbox.request); --left) {
    read_batch(peer, found);
    found.moved = true;
  }
  for (; !peer.arrivals.empty() && is_done(peer.arrivals.front().request);
       peer.arrivals.pop_front()) {
    const Transfer& arrival = peer.arrivals.front();
    if (arrival.request.bytes > kLargestInline) draw(Activity::kInbound, arrival);
    hand_to_worker(*arrival.input->vdp, {arrival.input, arrival.packet, 0}, found);
    found.moved = true;
  }
}

Transport::Found Transport::poll() {
  Found found;
  for (Neighbour* peer : neighbours_) poll(*peer, found);
  return found;
}

void Transport::close() {
  for (Neighbour* peer : neighbours_) append(*peer, {.kind = Kind::kGoodbye});
  flush();
}

bool Transport::is_closed() const {
  return std::ranges::all_of(
      neighbours_, [](const Neighbour* peer) { return peer->said_goodbye && peer->sends.empty(); });
}

}  // namespace systole::prt
