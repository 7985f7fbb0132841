// The receiving half of an endpoint.
#include <cstring>

#include "endpoint.hpp"

namespace basic {
namespace {

ChannelRequest& own_request(uint64_t address) {
  return *reinterpret_cast<ChannelRequest*>(address);
}

size_t held_bytes(Kind kind, size_t size) {
  return kind == Kind::kRequestToSend ? sizeof(Handshake) : size;
}

}  // namespace

// A packet that came before its receive. Its data, or its handshake, follows.
struct Endpoint::Unexpected {
  MatchEntry entry;
  Kind kind;
  size_t size;
};

const Ring& Endpoint::attach(uint64_t offset) {
  Ring* ring = memory_.at<Ring>({address_.new_rings.segment, offset});
  in_.store(ring, std::memory_order_release);  // another thread may be the one to poll it
  return *ring;
}

[[gnu::flatten]] void Endpoint::recv(ChannelRequest& request) {
  if (auto* held = reinterpret_cast<Unexpected*>(unexpected_.take(request.context, request.tag))) {
    deliver(request, held->kind, held->size, reinterpret_cast<const char*>(held + 1));
    arena_.give(held, sizeof(Unexpected) + held_bytes(held->kind, held->size));
    return;
  }
  if (request.callback == nullptr && posted_.empty() && recv_next(request)) return;
  MatchEntry& entry = state_of(request).entry;
  entry = {nullptr, request.context, request.tag};
  posted_.add(&entry);
}

bool Endpoint::probe(ChannelRequest& request) {
  const MatchEntry* held = unexpected_.find(request.context, request.tag);
  if (held != nullptr) request.bytes = reinterpret_cast<const Unexpected*>(held)->size;
  return held != nullptr;
}

bool Endpoint::cancel(ChannelRequest& request) {
  return posted_.take(request.context, request.tag, &state_of(request).entry) != nullptr;
}

// A caller who is going to wait spins here first, which saves the matching.
bool Endpoint::recv_next(ChannelRequest& request) {
  Ring* ring = in_.load(std::memory_order_acquire);
  if (ring == nullptr) return false;
  const uint32_t read = packets_read_.load(std::memory_order_relaxed);
  const Packet& packet = ring->packets[read % Ring::kPackets];
  // Acquire: as in poll.
  for (int polls = spin_count_; packet.number.load(std::memory_order_acquire) != read + 1;) {
    if (polls-- == 0) return false;
  }
  const auto [context, tag, size] = packet.envelope;
  if (packet.kind > Kind::kEager || context != request.context || tag != request.tag) return false;
  deliver(request, packet.kind, size,
          packet.kind == Kind::kInline ? packet.data.data() : read_chunk(*ring, size));
  release(*ring, read);
  return true;
}

void Endpoint::release(Ring& ring, uint32_t packet) {
  // The sender may be asleep until there is room. It is woken for each half of the ring.
  constexpr uint64_t kHalf = Ring::kBytes / 2;
  const bool wakes = any_asleep() && ((packet + 1) % (Ring::kPackets / 2) == 0 ||
                                      ring.bytes_read / kHalf != bytes_read_ / kHalf);
  packets_read_.store(packet + 1, std::memory_order_relaxed);
  // Release: the sender may now overwrite both.
  ring.bytes_read.store(bytes_read_, std::memory_order_release);
  ring.packets_read.store(packet + 1, std::memory_order_release);
  if (wakes) [[unlikely]]
    services->wake(peer_);
}

bool Endpoint::poll() {
  bool moved = false;
  Ring* ring = in_.load(std::memory_order_acquire);
  // A bound, so that a fast sender cannot keep this thread here.
  for (uint32_t left = ring != nullptr ? Ring::kPackets : 0; left > 0; --left) {
    const uint32_t read = packets_read_.load(std::memory_order_relaxed);
    const Packet& packet = ring->packets[read % Ring::kPackets];
    // Acquire: with the number come the packet and its chunk.
    if (packet.number.load(std::memory_order_acquire) != read + 1) break;
    const bool matched = handle(*ring, packet);
    release(*ring, read);
    moved = true;
    // What follows is best left in the ring: its receive may be next, and would save a copy.
    if (matched && posted_.empty()) break;
  }
  return (backlog_.first != nullptr && flush()) || moved;
}

const char* Endpoint::read_chunk(const Ring& ring, size_t size) {
  const uint64_t start = Ring::chunk_start(bytes_read_, size);
  bytes_read_ = start + size;
  return &ring.bytes[start % Ring::kBytes];
}

bool Endpoint::handle(const Ring& ring, const Packet& packet) {
  const Handshake& handshake = packet.handshake;
  const size_t size = packet.envelope.size;
  switch (packet.kind) {
    case Kind::kInline:
    case Kind::kRequestToSend: return arrive(packet, packet.data.data());
    case Kind::kEager: return arrive(packet, read_chunk(ring, size));
    case Kind::kReadDone:
      --unanswered_rts_;
      systole_channel_complete(&own_request(handshake.send));
      break;
    case Kind::kWriteDone: systole_channel_complete(&own_request(handshake.recv)); break;
    case Kind::kWriteHalf: write_second_half(own_request(handshake.send), handshake); break;
    case Kind::kClearToWrite:
    case Kind::kFinishWrite:
    case Kind::kClearToSend: {
      --unanswered_rts_;
      ChannelRequest& request = own_request(handshake.send);
      if (packet.kind == Kind::kClearToWrite)
        std::memcpy(memory_.at(handshake.location), request.buffer, request.bytes);
      state_of(request) = {
          .reply = packet.kind == Kind::kClearToSend ? Kind::kFragment : Kind::kWriteDone,
          .remote = handshake.recv};
      submit(request);
      break;
    }
    case Kind::kFragment: {
      ChannelRequest& request = own_request(handshake.recv);
      size_t& streamed = state_of(request).streamed;
      std::memcpy(static_cast<char*>(request.buffer) + streamed, read_chunk(ring, size), size);
      streamed += size;
      if (streamed == request.bytes) systole_channel_complete(&request);
      break;
    }
  }
  return false;
}

bool Endpoint::arrive(const Packet& packet, const char* data) {
  const auto [context, tag, size] = packet.envelope;
  if (MatchEntry* entry = posted_.take(context, tag)) {
    deliver(request_of(entry), packet.kind, size, data);
    return true;
  }
  const size_t bytes = held_bytes(packet.kind, size);
  auto* held = new (arena_.take(sizeof(Unexpected) + bytes))
      Unexpected{{nullptr, context, tag}, packet.kind, size};
  std::memcpy(held + 1, data, bytes);
  unexpected_.add(&held->entry);
  return false;
}

void Endpoint::deliver(ChannelRequest& request, Kind kind, size_t size, const char* data) {
  if (size > request.bytes) {
    fatal(request.function, ": a packet of ", size, " bytes from PE ", peer_,
          " is larger than its receive of ", request.bytes, " bytes");
  }
  request.bytes = size;
  if (kind == Kind::kRequestToSend) {
    answer_rts(request, *reinterpret_cast<const Handshake*>(data));
    return;
  }
  copy_bytes(request.buffer, data, size);
  credit_returned_ += credit_for(size);
  // Relaxed: it guards no memory.
  in_.load(std::memory_order_relaxed)
      ->credit_returned.store(credit_returned_, std::memory_order_relaxed);
  systole_channel_complete(&request);
}

[[gnu::noinline]] void Endpoint::answer_rts(ChannelRequest& request, const Handshake& rts) {
  const size_t size = request.bytes;
  Kind reply = Kind::kReadDone;
  if (size == 0) {
    // An empty packet from a sender that was out of credit.
  } else if (peer_ == services->job->pe) {
    std::memmove(request.buffer, reinterpret_cast<const void*>(rts.address), size);
  } else if (rts.location.is_shared()) {
    std::memcpy(request.buffer, memory_.at(rts.location), size);
  } else if (Location::of(request.buffer, size).is_shared()) {
    reply = Kind::kClearToWrite;
  } else {
    reply = cma_read(request, rts);
  }
  state_of(request) = {.reply = reply, .remote = rts.send};
  submit(request);
}

}  // namespace basic
