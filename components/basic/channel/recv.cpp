// The receiving half of a link.
#include <cstring>

#include "link.hpp"

namespace basic {
namespace {

ChannelRequest& own_request(uint64_t address) {
  return *reinterpret_cast<ChannelRequest*>(address);
}

size_t held_bytes(Kind kind, size_t size) {
  return kind == Kind::kOffer ? sizeof(Handshake) : size;
}

}  // namespace

// A packet that came before its receive. Its data, or its handshake, follows.
struct Link::Early {
  Waiting waiting;
  Kind kind;
  size_t size;
};

const Ring& Link::attach(uint64_t offset) {
  Ring* ring = memory_.at<Ring>({card_.mailbox.segment, offset});
  in_.store(ring, std::memory_order_release);  // another thread may be the one to poll it
  return *ring;
}

[[gnu::flatten]] void Link::recv(ChannelRequest& request) {
  if (auto* early = reinterpret_cast<Early*>(early_.take(request.context, request.tag))) {
    deliver(request, early->kind, early->size, reinterpret_cast<const char*>(early + 1));
    arena_.give(early, sizeof(Early) + held_bytes(early->kind, early->size));
    return;
  }
  if (request.callback == nullptr && receives_.empty() && recv_next(request)) return;
  Waiting& waiting = work_of(request).waiting;
  waiting = {nullptr, request.context, request.tag};
  receives_.add(&waiting);
}

// A caller who is going to wait might as well do the first of that here, with no matching to
// follow.
bool Link::recv_next(ChannelRequest& request) {
  Ring* ring = in_.load(std::memory_order_acquire);
  if (ring == nullptr) return false;
  const uint32_t read = packets_read_.load(std::memory_order_relaxed);
  const Packet& packet = ring->packets[read % Ring::kPackets];
  // Acquire: as in poll.
  for (int polls = patience_; packet.number.load(std::memory_order_acquire) != read + 1;) {
    if (polls-- == 0) return false;
  }
  const auto [context, tag, size] = packet.envelope;
  if (packet.kind > Kind::kEager || context != request.context || tag != request.tag) return false;
  deliver(request, packet.kind, size,
          packet.kind == Kind::kInline ? packet.data.data() : read_chunk(*ring, size));
  release(*ring, read);
  return true;
}

void Link::release(Ring& ring, uint32_t packet) {
  packets_read_.store(packet + 1, std::memory_order_relaxed);
  // Release: the sender may now overwrite both.
  ring.bytes_read.store(bytes_read_, std::memory_order_release);
  ring.packets_read.store(packet + 1, std::memory_order_release);
}

bool Link::poll() {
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
    if (matched && receives_.empty()) break;
  }
  return (backlog_.first != nullptr && flush()) || moved;
}

const char* Link::read_chunk(const Ring& ring, size_t size) {
  const uint64_t start = Ring::chunk_start(bytes_read_, size);
  bytes_read_ = start + size;
  return &ring.bytes[start % Ring::kBytes];
}

bool Link::handle(const Ring& ring, const Packet& packet) {
  const Handshake& handshake = packet.handshake;
  const size_t size = packet.envelope.size;
  switch (packet.kind) {
    case Kind::kInline:
    case Kind::kOffer: return arrive(packet, packet.data.data());
    case Kind::kEager: return arrive(packet, read_chunk(ring, size));
    case Kind::kTaken:
      --open_offers_;
      systole_channel_complete(&own_request(handshake.send));
      break;
    case Kind::kWritten: systole_channel_complete(&own_request(handshake.recv)); break;
    case Kind::kInvitation: write_second_half(own_request(handshake.send), handshake); break;
    case Kind::kWriteTo:
    case Kind::kSettle:
    case Kind::kStream: {
      --open_offers_;
      ChannelRequest& request = own_request(handshake.send);
      if (packet.kind == Kind::kWriteTo)
        std::memcpy(memory_.at(handshake.location), request.buffer, request.bytes);
      work_of(request) = {.reply = packet.kind == Kind::kStream ? Kind::kFragment : Kind::kWritten,
                          .remote = handshake.recv};
      submit(request);
      break;
    }
    case Kind::kFragment: {
      ChannelRequest& request = own_request(handshake.recv);
      size_t& streamed = work_of(request).streamed;
      std::memcpy(static_cast<char*>(request.buffer) + streamed, read_chunk(ring, size), size);
      streamed += size;
      if (streamed == request.bytes) systole_channel_complete(&request);
      break;
    }
  }
  return false;
}

bool Link::arrive(const Packet& packet, const char* data) {
  const auto [context, tag, size] = packet.envelope;
  if (Waiting* waiting = receives_.take(context, tag)) {
    deliver(request_of(waiting), packet.kind, size, data);
    return true;
  }
  const size_t bytes = held_bytes(packet.kind, size);
  auto* early =
      new (arena_.take(sizeof(Early) + bytes)) Early{{nullptr, context, tag}, packet.kind, size};
  std::memcpy(early + 1, data, bytes);
  early_.add(&early->waiting);
  return false;
}

void Link::deliver(ChannelRequest& request, Kind kind, size_t size, const char* data) {
  if (size > request.bytes) {
    fatal(request.function, ": a packet of ", size, " bytes from PE ", peer_,
          " is larger than its receive of ", request.bytes, " bytes");
  }
  request.bytes = size;
  if (kind == Kind::kOffer) {
    take_offer(request, *reinterpret_cast<const Handshake*>(data));
    return;
  }
  copy_bytes(request.buffer, data, size);
  credit_returned_ += credit_for(size);
  // Relaxed: it guards no memory.
  in_.load(std::memory_order_relaxed)
      ->credit_returned.store(credit_returned_, std::memory_order_relaxed);
  systole_channel_complete(&request);
}

[[gnu::noinline]] void Link::take_offer(ChannelRequest& request, const Handshake& offer) {
  const size_t size = request.bytes;
  Kind reply = Kind::kTaken;
  if (size == 0) {
    // An empty packet from a sender that was out of credit.
  } else if (peer_ == services->job->pe) {
    std::memmove(request.buffer, reinterpret_cast<const void*>(offer.address), size);
  } else if (offer.location.is_shared()) {
    std::memcpy(request.buffer, memory_.at(offer.location), size);
  } else if (Location::of(request.buffer, size).is_shared()) {
    reply = Kind::kWriteTo;
  } else {
    reply = read_across(request, offer);
  }
  work_of(request) = {.reply = reply, .remote = offer.send};
  submit(request);
}

}  // namespace basic
