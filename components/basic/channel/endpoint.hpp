// All that a PE keeps for one peer that it talks to, and the protocol between the two.
#pragma once

#include <systole/mca/channel.h>

#include "matcher.hpp"
#include "ring.hpp"

namespace basic {

using ChannelRequest = systole_channel_request_t;

// The component's parameters.
struct ChannelTuning {
  int64_t eager_limit;
  int64_t window;
  int64_t cma;
};

// How a peer is reached.
struct ChannelAddress {
  // A list of new rings for this PE: each is its sender's name and its offset in the same segment.
  Location new_rings;
  int64_t pid;        // 0 if it is in another PID namespace
  uint64_t own_name;  // of this end, in that list
};

constexpr unsigned kSenderShift = 40;

// The caller holds `lock` for every call but peer, has_work and attach.
class Endpoint {
 public:
  Endpoint(int peer, const ChannelAddress& address, const ChannelTuning& tuning);
  ~Endpoint();
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;

  void send(ChannelRequest& request);
  void recv(ChannelRequest& request);
  bool poll();
  // Stores the size of the packet that such a receive would get at once.
  bool probe(ChannelRequest& request);
  bool cancel(ChannelRequest& request);

  int peer() const { return peer_; }

  // A hint, so that idle endpoints cost no lock.
  bool has_work() const {
    // Relaxed: poll looks again, in order.
    const Ring* ring = in_.load(std::memory_order_acquire);
    const uint32_t read = packets_read_.load(std::memory_order_relaxed);
    return backlogged_.load(std::memory_order_relaxed) ||
           (ring != nullptr && ring->packets[read % Ring::kPackets].number.load(
                                   std::memory_order_relaxed) == read + 1);
  }

  // Starts to read the peer's ring, which was found in this PE's list of new rings.
  const Ring& attach(uint64_t offset);

  SpinLock lock;
  Endpoint* next = nullptr;

 private:
  struct [[gnu::may_alias]] RequestState;
  struct Unexpected;

  static RequestState& state_of(ChannelRequest& request);
  static ChannelRequest& request_of(MatchEntry* entry);

  // Sending. Those that return bool fail when a ring is full.
  void open();
  void submit(ChannelRequest& request);
  bool flush();
  bool emit(ChannelRequest& request);
  bool emit_first(ChannelRequest& request);
  bool emit_fragments(ChannelRequest& request);
  bool has_credit(size_t bytes);
  Packet* next_packet();
  bool write_chunk(const void* data, size_t size);
  void publish(Packet& packet, Kind kind);

  // Receiving. recv_next, handle and arrive say whether the packet met its receive.
  bool recv_next(ChannelRequest& request);
  void release(Ring& ring, uint32_t packet);
  bool handle(const Ring& ring, const Packet& packet);
  const char* read_chunk(const Ring& ring, size_t size);
  bool arrive(const Packet& packet, const char* data);
  void deliver(ChannelRequest& request, Kind kind, size_t size, const char* data);
  void answer_rts(ChannelRequest& request, const Handshake& rts);

  // Between private buffers. cma_read returns the receiver's reply to the request to send.
  enum class Direction : bool { kRead, kWrite };
  Kind cma_read(const ChannelRequest& request, const Handshake& rts);
  bool split_copy(Ring& ring, const ChannelRequest& request, const Handshake& rts);
  void write_second_half(const ChannelRequest& request, const Handshake& split);
  bool cma_copy(Direction direction, void* own, uint64_t remote, size_t from, size_t to);

  const int peer_;
  const ChannelAddress address_;
  const PeerMemory memory_;
  const ChannelTuning& tuning_;
  const int spin_count_ = spin_count();
  bool cma_;

  Ring* out_ = nullptr;
  uint32_t packets_sent_ = 0;
  uint64_t bytes_sent_ = 0;
  uint64_t credit_spent_ = 0;
  // The receiver's counters when they were last read.
  uint32_t packets_known_read_ = 0;
  uint64_t bytes_known_read_ = 0;
  uint64_t credit_known_returned_ = 0;
  uint64_t unanswered_rts_ = 0;  // requests to send
  Queue backlog_;
  std::atomic<bool> backlogged_ = false;

  std::atomic<Ring*> in_ = nullptr;
  std::atomic<uint32_t> packets_read_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t credit_returned_ = 0;
  uint64_t split_number_ = 0;  // of the last split copy
  Arena arena_;
  Matcher posted_{arena_};
  Matcher unexpected_{arena_};
};

// The module's part of a request. It is in one list at a time: the posted receives, or the backlog.
struct [[gnu::may_alias]] Endpoint::RequestState {
  MatchEntry entry;
  Kind reply;       // what it has to send next; kInline for a send that has sent nothing yet
  uint64_t remote;  // the request at the other end
  size_t streamed;
};

inline Endpoint::RequestState& Endpoint::state_of(ChannelRequest& request) {
  static_assert(sizeof(RequestState) <= sizeof request.module);
  return *reinterpret_cast<RequestState*>(request.module);
}

inline ChannelRequest& Endpoint::request_of(MatchEntry* entry) {
  return *reinterpret_cast<ChannelRequest*>(reinterpret_cast<char*>(entry) -
                                            offsetof(ChannelRequest, module));
}

// The credit that an eager packet takes. As an unexpected message it needs at most twice that.
constexpr uint64_t credit_for(size_t bytes) { return bytes + 64; }

}  // namespace basic
