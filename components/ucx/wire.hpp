// What travels between two workers: a numbered stream of active messages. A message is a parcel of
// small records, or one large body that UCX moves by rendezvous, without a copy.
#pragma once

#include <cstddef>
#include <cstdint>

#include "settings.hpp"

namespace ucx {

enum class Body : uint8_t {
  kParcel,
  kPut,    // to `segment` and `place`
  kReply,  // to the address `place`
  kPacket  // for a receive, with the context `place`
};

// The header of every active message.
struct Envelope {
  int32_t pe;
  uint32_t sequence;
  uint16_t port;
  uint16_t segment;
  Body body;
  bool fenced;  // it may not overlap the bodies before it
  uint64_t place;
  uint64_t tag;
  uint64_t bytes;
};

// Each with the meaning of its `place`, and its payload.
enum class Op : uint8_t {
  kHello,      // -, the sender's address
  kPut,        // offset, data
  kGet,        // offset, GetRequest
  kAtomic,     // offset, AtomicRequest or only its value
  kReply,      // address, data
  kConfirm,    // ticket: asks for kConfirmed once all that came before is done and answered
  kConfirmed,  // ticket
  kPacket,     // context, the tag and then data
  kCredit,     // bytes of the channel's window that are free again
  kAskKey,     // number of a region
  kKey,        // number of a region, its address and then its packed key
  kGoodbye
};

enum class Amo : uint8_t { kFetch, kCompareSwap, kSwap, kAdd, kAnd, kOr, kXor };

struct Record {
  Op op;
  Amo amo;
  uint8_t word_size;
  uint8_t segment;
  uint32_t bytes;  // of the payload, which follows and is padded to a multiple of 8
  uint64_t place;
};

struct GetRequest {
  uint64_t reply_to;
  uint64_t bytes;
};

struct AtomicRequest {
  uint64_t value;
  uint64_t expected;
  uint64_t reply_to;  // 0 if the old value is not wanted
};

constexpr size_t kMaxSegments = 256;
// With its headers, it fits one segment of UCX's TCP transport.
constexpr size_t kParcelBytes = 62 << 10;
constexpr size_t kMaxPayload = kParcelBytes - sizeof(Record);
static_assert(kMaxEagerLimit + sizeof(uint64_t) <= kMaxPayload);

constexpr size_t padded(size_t bytes) { return (bytes + 7) & ~size_t{7}; }

}  // namespace ucx
