// How threads hand each other work: an unbounded queue from one to another, and a bell.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "runtime/dataflow/packet.hpp"

namespace systole::prt {

// One thread sleeps on it.
class alignas(kLine) Bell {
 public:
  // After making the sleeper's condition true. With no fence, which would double the cost of a
  // push, it can miss a thread that is just falling asleep; that one's first nap is short.
  void ring() {
    if (asleep_.load(std::memory_order_relaxed)) [[unlikely]]
      ring_surely();
  }

  [[gnu::noinline]] void ring_surely() {
    {
      const std::scoped_lock lock(mutex_);
      asleep_.store(false, std::memory_order_relaxed);
      rung_ = true;
    }
    sound_.notify_one();
  }

  template <class Condition>
  void sleep_until(const Condition& condition) {
    using namespace std::chrono_literals;
    for (auto nap = 1ms;;) {
      asleep_.store(true);  // sequentially consistent: before the condition is read
      if (condition()) break;
      nap = sleep_for(nap) ? 1ms : 1000ms;
    }
    asleep_.store(false, std::memory_order_relaxed);
  }

  // Whether it has rung since the last sleep.
  bool sleep_for(std::chrono::nanoseconds longest) {
    std::unique_lock lock(mutex_);
    sound_.wait_for(lock, longest, [&] { return rung_; });
    return std::exchange(rung_, false);
  }

 private:
  std::atomic<bool> asleep_ = false;
  bool rung_ = false;
  std::mutex mutex_;
  std::condition_variable sound_;
};

// A packet for an input, or credit for an output.
struct Message {
  void* port;
  Packet* packet;  // null for credit
  int32_t credit;
};

// One writer at a time, and one reader.
class Queue {
 public:
  explicit Queue(Bell& bell) : bell_(bell), writing_(new Chunk()), reading_(writing_) {}
  ~Queue() {
    while (reading_ != nullptr) delete std::exchange(reading_, reading_->next);
  }
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  void post(const Message& message) {
    Slot& slot = writing_->slots[written_];
    if (++written_ == kSlots) [[unlikely]] {
      writing_ = writing_->next = new Chunk();
      written_ = 0;
    }
    // Packets are aligned, so an odd value is credit.
    slot.value = message.packet != nullptr ? reinterpret_cast<uintptr_t>(message.packet)
                                           : static_cast<uintptr_t>(message.credit) * 2 + 1;
    // Release: with the port come the value, the packet's data and the next chunk.
    slot.port.store(message.port, std::memory_order_release);
    bell_.ring();
  }

  bool has_mail() const {
    return reading_->slots[read_].port.load(std::memory_order_acquire) != nullptr;
  }

  // Only after has_mail, which has acquired it.
  Message take() {
    const Slot& slot = reading_->slots[read_];
    const bool is_credit = slot.value % 2 != 0;
    const Message message{slot.port.load(std::memory_order_relaxed),
                          is_credit ? nullptr : reinterpret_cast<Packet*>(slot.value),
                          static_cast<int32_t>(slot.value / 2)};
    if (++read_ == kSlots) [[unlikely]] {
      delete std::exchange(reading_, reading_->next);
      read_ = 0;
    }
    return message;
  }

 private:
  static constexpr size_t kSlots = 255;

  struct Slot {
    std::atomic<void*> port;
    uintptr_t value;
  };
  struct Chunk {
    std::array<Slot, kSlots> slots;
    Chunk* next;
  };

  alignas(2 * kLine) Bell& bell_;
  Chunk* writing_;
  size_t written_ = 0;
  alignas(2 * kLine) Chunk* reading_;
  size_t read_ = 0;
};

}  // namespace systole::prt
