// What travels between two workers: a numbered stream of messages. Each is an envelope and then
// records, or else a Head, which announces a body.
//
// No message holds an address. Replies come in the order of their requests, so the origin knows
// where each belongs.
#pragma once

#include <cstring>
#include <systole/mca/support/engine.hpp>

namespace systole::engine {

using namespace support;
using Clock = std::chrono::steady_clock;

inline int my_pe() { return services->job->pe; }

enum class Kind : uint32_t {
  kBatch,
  kHead,
  kFencedHead,  // its body may not overlap those before it
  // These hold the sender's address, and their number counts its tries to connect. A connection
  // carries nothing else until it is known to work, so that one that fails can be replaced.
  kHello,
  kHelloBack,  // the sender has heard from the receiver
  kWelcome     // and needs no answer
};

struct Envelope {
  int32_t pe;
  uint32_t sequence;
  uint32_t port;
  Kind kind;
};

// Each with the meaning of its `place`, and its payload.
enum class Op : uint8_t {
  kPut,        // offset, data
  kGet,        // offset, the size
  kUpdate,     // offset, the value
  kFetch,      // offset, the value and for a compare-and-swap the expected one
  kReply,      // -, the next part of the oldest result
  kConfirm,    // number: asks for kConfirmed once all that came before is done and answered
  kConfirmed,  // number
  kPacket,     // context, the tag and then data
  kOffer,      // context, an Offer; with a body, or else to be accepted
  kAccept,     // the offer's number: asks for its data, as a reply
  kCredit,     // bytes of the channel's window that are free again
  kAskKeys,    // the offset up to which the sender has the segment's keys, and one that it needs
  kKey,        // a registered range's offset, its size and then its packed key
  kGoodbye
};

struct Record {
  Op op;
  uint8_t amo;
  uint8_t word_size;
  uint8_t segment;
  uint32_t bytes;  // of the payload, which follows and is padded to a multiple of 8
  uint64_t place;
};

struct Offer {
  uint64_t tag;
  uint64_t bytes;
  uint64_t number;
};

// For a put or a reply, the offer has only the size.
struct Head {
  Envelope envelope;
  Record record;
  Offer offer;
};

constexpr size_t kMostSegments = 256;
constexpr size_t kLargestPayload = kLargestMessage - sizeof(Envelope) - sizeof(Record);
static_assert(kLargestEagerPacket + sizeof(uint64_t) <= kLargestPayload);

constexpr size_t padded(size_t bytes) { return (bytes + 7) & ~size_t{7}; }

inline Record record_for(Op op, systole_mca_remote_t place) {
  return {.op = op, .segment = static_cast<uint8_t>(place.segment), .place = place.offset};
}

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

[[noreturn]] inline void refuse(int pe, const char* what) {
  fatal("a message from PE ", pe, " ", what);
}

// Takes a value off the front of what came from a PE.
template <class T>
T take(std::string_view& bytes, int pe) {
  if (bytes.size() < sizeof(T)) [[unlikely]]
    refuse(pe, "is cut short");
  T value;
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace systole::engine
