// One direction between two PEs: a ring of packets and a ring of bytes, in the sender's memory.
#pragma once

#include <array>

#include "../common.hpp"

namespace basic {

// A small packet carries its data. A large one starts with a request to send (RTS). A side that can
// reach both buffers then copies it once, or else it passes the ring of bytes in fragments.
enum class Kind : uint32_t {
  kInline,         // the data is in the packet
  kEager,          // the data is in the ring of bytes
  kRequestToSend,  // sender: here is my buffer
  kReadDone,       // receiver: I have copied it
  kClearToWrite,   // receiver: copy it to my buffer
  kWriteDone,      // sender: I have stopped writing
  kWriteHalf,      // receiver: write its second half, unless I get there first
  kFinishWrite,    // receiver: I have it all; say when you have stopped writing
  kClearToSend,    // receiver: send it in fragments
  kFragment
};

// The requests at the two ends of a large transfer, as addresses in their own processes.
struct Handshake {
  uint64_t send;
  uint64_t recv;
  uint64_t address;  // of the buffer, in kRequestToSend or kWriteHalf
  Location location;
};

struct Envelope {
  uint64_t context;
  uint64_t tag;
  uint64_t size;
};

struct alignas(kLinePair) Packet {
  static constexpr size_t kInlineBytes = 96;

  std::atomic<uint32_t> number;  // counts from 1, and is written last
  Kind kind;
  Envelope envelope;
  union {
    std::array<char, kInlineBytes> data;
    Handshake handshake;
  };
};
static_assert(sizeof(Packet) == kLinePair);

struct Ring {
  static constexpr uint32_t kPackets = 128;
  static constexpr size_t kBytes = size_t{256} << 10U;
  static constexpr size_t kLargestChunk = kBytes / 4;

  // Where a chunk starts, if the bytes before it end at `position`: on a cache line, and unbroken.
  // Both sides work it out.
  static uint64_t chunk_start(uint64_t position, size_t size) {
    position = (position + 63) & ~uint64_t{63};
    return position % kBytes + size > kBytes ? position + kBytes - position % kBytes : position;
  }

  // Set once by the sender, to link the ring into the receiver's list.
  uint64_t next_new_ring;
  // Written by the receiver, and read only when the sender seems to be out of room.
  alignas(kLinePair) std::atomic<uint32_t> packets_read;
  std::atomic<uint64_t> bytes_read;
  std::atomic<uint64_t> credit_returned;
  // Who copies the second half of the packet in the last kWriteHalf.
  alignas(kLinePair) std::atomic<uint64_t> second_half;

  std::array<Packet, kPackets> packets;
  std::array<char, kBytes> bytes;
};

}  // namespace basic
