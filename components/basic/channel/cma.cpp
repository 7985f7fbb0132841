// Large packets between private buffers, by cross-memory attach.
//
// The kernel pins and copies page by page, at a fraction of memory's speed. So the receiver asks
// the sender, who is often just waiting, to write the second half while it reads the first. It does
// not depend on an answer: whichever end comes to that half first claims it.
#include <sys/uio.h>

#include <chrono>

#include "endpoint.hpp"

namespace basic {
namespace {

using Clock = std::chrono::steady_clock;

// Below this splitting the copy costs what it saves.
constexpr size_t kSmallestSplit = size_t{32} << 10U;

// Ring::second_half holds a split copy's number plus one of these.
enum Half : uint8_t { kOpen, kBeingWritten, kIsWritten, kReceivers, kHalfStates };

// Ends on a page of the receiver's, so that the two write no line in common.
size_t first_half(uint64_t dest, size_t size) {
  constexpr uint64_t kPage = 4096;
  return (dest + size / 2) / kPage * kPage - dest;
}

}  // namespace

// One call moves at most 2 GiB.
bool Endpoint::cma_copy(Direction direction, void* own, uint64_t remote, size_t from, size_t to) {
  const auto copy = direction == Direction::kRead ? process_vm_readv : process_vm_writev;
  while (cma_ && from < to) {
    const iovec here{static_cast<char*>(own) + from, to - from};
    const iovec there{reinterpret_cast<void*>(remote + from), to - from};
    const ssize_t count = copy(static_cast<pid_t>(address_.pid), &here, 1, &there, 1, 0);
    // A fault is this buffer's, such as a device mapping; any other failure would come again.
    if (count < 0 && errno == EFAULT) return false;
    cma_ = count > 0;
    from += static_cast<size_t>(count);
  }
  return cma_;
}

bool Endpoint::split_copy(Ring& ring, const ChannelRequest& request, const Handshake& rts) {
  if (!cma_ || request.bytes < kSmallestSplit || services->job->crowded != 0) return false;
  // In an exchange the sender has its own reading to do.
  if (unanswered_rts_ != 0) return false;
  if (out_ == nullptr) open();
  // Not past the backlog: packets keep their order.
  Packet* packet = backlog_.first == nullptr ? next_packet() : nullptr;
  if (packet == nullptr) return false;
  split_number_ += kHalfStates;
  ring.second_half.store(split_number_ + kOpen, std::memory_order_relaxed);  // publish releases
  packet->handshake = {.send = rts.send,
                       .recv = split_number_,
                       .address = reinterpret_cast<uintptr_t>(request.buffer)};
  publish(*packet, Kind::kWriteHalf);
  return true;
}

Kind Endpoint::cma_read(const ChannelRequest& request, const Handshake& rts) {
  const auto read = [&](size_t from, size_t to) {
    return cma_copy(Direction::kRead, request.buffer, rts.address, from, to);
  };
  Ring& ring = *in_.load(std::memory_order_relaxed);
  if (!split_copy(ring, request, rts))
    return read(0, request.bytes) ? Kind::kReadDone : Kind::kClearToSend;

  const size_t middle = first_half(reinterpret_cast<uintptr_t>(request.buffer), request.bytes);
  const Clock::time_point start = Clock::now();
  // The sender answers in order, so its fragments would follow any write that it has begun.
  if (!read(0, middle)) return Kind::kClearToSend;

  // Acquire, both: with kIsWritten comes the data.
  uint64_t state = split_number_ + kOpen;
  ring.second_half.compare_exchange_strong(state, split_number_ + kReceivers,
                                           std::memory_order_acquire);
  if (state == split_number_ + kBeingWritten) {
    // A sender that takes far longer than this end did has lost its CPU.
    const Clock::time_point end = start + 4 * (Clock::now() - start);
    while (state == split_number_ + kBeingWritten && Clock::now() < end) {
      state = ring.second_half.load(std::memory_order_acquire);
    }
  }
  if (state == split_number_ + kIsWritten) return Kind::kReadDone;
  if (!read(middle, request.bytes)) return Kind::kClearToSend;
  return state == split_number_ + kBeingWritten ? Kind::kFinishWrite : Kind::kReadDone;
}

void Endpoint::write_second_half(const ChannelRequest& request, const Handshake& split) {
  std::atomic<uint64_t>& half = out_->second_half;
  const uint64_t number = split.recv;
  uint64_t state = number + kOpen;
  // Relaxed: the packet has brought all that this needs.
  if (!cma_ || half.load(std::memory_order_relaxed) != state ||
      !half.compare_exchange_strong(state, number + kBeingWritten, std::memory_order_relaxed)) {
    return;
  }
  const bool written = cma_copy(Direction::kWrite, request.buffer, split.address,
                                first_half(split.address, request.bytes), request.bytes);
  // Fails if the receiver has gone on to another packet. Release: with it comes the data.
  state = number + kBeingWritten;
  half.compare_exchange_strong(state, number + (written ? kIsWritten : kReceivers),
                               std::memory_order_release, std::memory_order_relaxed);
}

}  // namespace basic
