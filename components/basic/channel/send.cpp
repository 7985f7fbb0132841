// The sending half of an endpoint.
#include <cstring>

#include "endpoint.hpp"

namespace basic {

Endpoint::Endpoint(int peer, const ChannelAddress& address, const ChannelTuning& tuning)
    : peer_(peer),
      address_(address),
      memory_(peer),
      tuning_(tuning),
      cma_(tuning.cma != 0 && address.pid != 0) {}

Endpoint::~Endpoint() { services->shared_free(out_); }

void Endpoint::open() {
  void* memory = allocate_shared(sizeof(Ring));
  std::memset(memory, 0, offsetof(Ring, bytes));
  out_ = static_cast<Ring*>(memory);

  const uint64_t entry =
      (address_.own_name + 1) << kSenderShift | Location::of(out_, sizeof(Ring)).offset;
  auto& new_rings = *memory_.at<std::atomic<uint64_t>>(address_.new_rings);
  uint64_t first = new_rings.load(std::memory_order_relaxed);
  // Release: the receiver must find the ring cleared.
  do {
    out_->next_new_ring = first;
  } while (!new_rings.compare_exchange_weak(first, entry, std::memory_order_release,
                                            std::memory_order_relaxed));
}

[[gnu::flatten]] void Endpoint::send(ChannelRequest& request) {
  if (out_ != nullptr && backlog_.first == nullptr && emit_first(request)) return;
  state_of(request).reply = Kind::kInline;
  submit(request);
}

[[gnu::noinline]] void Endpoint::submit(ChannelRequest& request) {
  if (out_ == nullptr) open();
  if (backlog_.first == nullptr && emit(request)) return;
  backlog_.push(&state_of(request).entry);
  backlogged_.store(true, std::memory_order_relaxed);
}

bool Endpoint::flush() {
  const uint32_t before = packets_sent_;
  while (backlog_.first != nullptr) {
    // Read first: once it is complete, the request is its owner's again.
    MatchEntry* next = backlog_.first->next;
    if (!emit(request_of(backlog_.first))) break;
    backlog_.first = next;
  }
  backlogged_.store(backlog_.first != nullptr, std::memory_order_relaxed);
  return packets_sent_ != before;
}

bool Endpoint::emit(ChannelRequest& request) {
  const RequestState& state = state_of(request);
  if (state.reply == Kind::kInline) return emit_first(request);
  if (state.reply == Kind::kFragment) return emit_fragments(request);

  Packet* packet = next_packet();
  if (packet == nullptr) return false;
  const auto own = reinterpret_cast<uintptr_t>(&request);
  packet->handshake = state.reply == Kind::kWriteDone
                          ? Handshake{.recv = state.remote}
                          : Handshake{.send = state.remote, .recv = own};
  if (state.reply == Kind::kClearToWrite)
    packet->handshake.location = Location::of(request.buffer, request.bytes);
  publish(*packet, state.reply);
  if (state.reply == Kind::kReadDone || state.reply == Kind::kWriteDone)
    systole_channel_complete(&request);
  return true;
}

bool Endpoint::emit_first(ChannelRequest& request) {
  Packet* packet = next_packet();
  if (packet == nullptr) return false;
  const size_t size = request.bytes;
  Kind kind = size <= Packet::kInlineBytes ? Kind::kInline : Kind::kEager;
  // Without credit it waits here, not at the receiver, but its place in the order is kept.
  if (size > static_cast<size_t>(tuning_.eager_limit) || !has_credit(size))
    kind = Kind::kRequestToSend;

  if (kind == Kind::kEager && !write_chunk(request.buffer, size)) return false;
  if (kind == Kind::kInline) copy_bytes(packet->data.data(), request.buffer, size);
  if (kind == Kind::kRequestToSend) {
    ++unanswered_rts_;
    packet->handshake = {.send = reinterpret_cast<uintptr_t>(&request),
                         .address = reinterpret_cast<uintptr_t>(request.buffer),
                         .location = Location::of(request.buffer, size)};
  }
  packet->envelope = {request.context, request.tag, size};
  publish(*packet, kind);
  if (kind != Kind::kRequestToSend) {
    credit_spent_ += credit_for(size);
    systole_channel_complete(&request);
  }
  return true;
}

bool Endpoint::emit_fragments(ChannelRequest& request) {
  RequestState& state = state_of(request);
  while (state.streamed < request.bytes) {
    const size_t size = std::min(request.bytes - state.streamed, Ring::kLargestChunk / 2);
    Packet* packet = next_packet();
    if (packet == nullptr ||
        !write_chunk(static_cast<char*>(request.buffer) + state.streamed, size)) {
      return false;
    }
    packet->envelope.size = size;
    packet->handshake = {.recv = state.remote};
    publish(*packet, Kind::kFragment);
    state.streamed += size;
  }
  systole_channel_complete(&request);
  return true;
}

bool Endpoint::has_credit(size_t bytes) {
  const auto fits = [&] {
    return credit_spent_ + credit_for(bytes) - credit_known_returned_ <=
           static_cast<uint64_t>(tuning_.window);
  };
  if (fits()) return true;
  // Relaxed: it guards no memory.
  credit_known_returned_ = out_->credit_returned.load(std::memory_order_relaxed);
  return fits();
}

Packet* Endpoint::next_packet() {
  if (packets_sent_ - packets_known_read_ == Ring::kPackets) {
    // Acquire: the receiver has finished with what is about to be overwritten.
    packets_known_read_ = out_->packets_read.load(std::memory_order_acquire);
    if (packets_sent_ - packets_known_read_ == Ring::kPackets) return nullptr;
  }
  return &out_->packets[packets_sent_ % Ring::kPackets];
}

bool Endpoint::write_chunk(const void* data, size_t size) {
  const uint64_t start = Ring::chunk_start(bytes_sent_, size);
  if (start + size - bytes_known_read_ > Ring::kBytes) {
    bytes_known_read_ = out_->bytes_read.load(std::memory_order_acquire);  // as in next_packet
    if (start + size - bytes_known_read_ > Ring::kBytes) return false;
  }
  std::memcpy(&out_->bytes[start % Ring::kBytes], data, size);
  bytes_sent_ = start + size;
  return true;
}

void Endpoint::publish(Packet& packet, Kind kind) {
  packet.kind = kind;
  // Release: with the number come the packet and its chunk.
  packet.number.store(++packets_sent_, std::memory_order_release);
  if (any_asleep()) [[unlikely]]
    services->wake(peer_);
}

}  // namespace basic
