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

// What each PE publishes.
struct ChannelCard {
  // A list of new rings for this PE: each is its sender and its offset in the same segment.
  Location mailbox;
  int64_t pid;
};

constexpr unsigned kSenderShift = 44;

// The caller holds `lock` for every call but has_work and attach.
class Link {
 public:
  Link(int peer, const ChannelCard& card, const ChannelTuning& tuning);
  ~Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void send(ChannelRequest& request);
  void recv(ChannelRequest& request);
  bool poll();

  // A hint, so that idle links cost no lock.
  bool has_work() const {
    // Relaxed: poll looks again, in order.
    const Ring* ring = in_.load(std::memory_order_acquire);
    const uint32_t read = packets_read_.load(std::memory_order_relaxed);
    return backlogged_.load(std::memory_order_relaxed) ||
           (ring != nullptr && ring->packets[read % Ring::kPackets].number.load(
                                   std::memory_order_relaxed) == read + 1);
  }

  // Takes up the peer's ring, which was found in the mailbox.
  const Ring& attach(uint64_t offset);

  SpinLock lock;
  Link* next = nullptr;

 private:
  struct [[gnu::may_alias]] Work;
  struct Early;

  static Work& work_of(ChannelRequest& request);
  static ChannelRequest& request_of(Waiting* waiting);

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
  void take_offer(ChannelRequest& request, const Handshake& offer);

  // Between private buffers. read_across returns the receiver's reply to the offer.
  enum class Direction : bool { kRead, kWrite };
  Kind read_across(const ChannelRequest& request, const Handshake& offer);
  bool invite(Ring& ring, const ChannelRequest& request, const Handshake& offer);
  void write_second_half(const ChannelRequest& request, const Handshake& invitation);
  bool copy_across(Direction direction, void* own, uint64_t remote, size_t from, size_t to);

  const int peer_;
  const ChannelCard card_;
  const PeerMemory memory_;
  const ChannelTuning& tuning_;
  const int patience_ = patience();
  bool cma_;

  Ring* out_ = nullptr;
  uint32_t packets_sent_ = 0;
  uint64_t bytes_sent_ = 0;
  uint64_t credit_spent_ = 0;
  // The receiver's counters when they were last read.
  uint32_t packets_known_read_ = 0;
  uint64_t bytes_known_read_ = 0;
  uint64_t credit_known_returned_ = 0;
  uint64_t open_offers_ = 0;  // not yet answered
  Queue backlog_;
  std::atomic<bool> backlogged_ = false;

  std::atomic<Ring*> in_ = nullptr;
  std::atomic<uint32_t> packets_read_ = 0;
  uint64_t bytes_read_ = 0;
  uint64_t credit_returned_ = 0;
  uint64_t invitation_ = 0;  // the number of the last
  Arena arena_;
  Matcher receives_{arena_};
  Matcher early_{arena_};
};

// The module's part of a request. It is in one list at a time: the receives, or the backlog.
struct [[gnu::may_alias]] Link::Work {
  Waiting waiting;
  Kind reply;       // what it has to send next; kInline for a send that has sent nothing yet
  uint64_t remote;  // the request at the other end
  size_t streamed;
};

inline Link::Work& Link::work_of(ChannelRequest& request) {
  static_assert(sizeof(Work) <= sizeof request.module);
  return *reinterpret_cast<Work*>(request.module);
}

inline ChannelRequest& Link::request_of(Waiting* waiting) {
  return *reinterpret_cast<ChannelRequest*>(reinterpret_cast<char*>(waiting) -
                                            offsetof(ChannelRequest, module));
}

// What a packet that waits for its receive costs the receiver, at most twice over.
constexpr uint64_t credit_for(size_t bytes) { return bytes + 64; }

}  // namespace basic
