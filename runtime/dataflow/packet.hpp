// Packets, their reference counts, and the pooled memory that holds them.
#pragma once

#include <prt.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <vector>

namespace systole::prt {

constexpr size_t kLine = 64;

// One cache line, which also holds the data of a small packet. A larger one's data follows it.
struct alignas(kLine) Packet : prt_packet_t {
  static constexpr size_t kInlineBytes = 32;
  static constexpr int kOnHost = -1;
  enum class Owns : uint8_t { kNothing, kBlock, kObject };

  // For one more holder. Once that is on another thread, the count takes atomic operations.
  [[gnu::always_inline]] void retain(bool for_other_thread) {
    // Acquire: as in release. If this is the only holder, no other thread looks at the packet.
    const uint32_t count = refs.load(std::memory_order_acquire);
    if (shared && count != 1) [[unlikely]] {
      refs.fetch_add(1, std::memory_order_relaxed);  // the caller's own reference keeps it alive
      return;
    }
    shared = for_other_thread;
    refs.store(count + 1, std::memory_order_relaxed);
  }

  // The same while it is not shared, and stays so.
  void retain_alone() {
    refs.store(refs.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  // Whether that was the last reference.
  [[gnu::always_inline]] bool release() {
    // Acquire and release: whoever reuses the memory must come after all who read it.
    const uint32_t count = refs.load(std::memory_order_acquire);
    if (shared && count != 1) [[unlikely]]
      return refs.fetch_sub(1, std::memory_order_acq_rel) == 1;
    refs.store(count - 1, std::memory_order_relaxed);
    return count == 1;
  }

  // Pooled memory stays readable, so this is safe to ask until the memory is reused.
  bool is_free() const { return refs.load(std::memory_order_relaxed) == 0; }

  // The end of a stream travels like any other packet.
  bool is_end() const { return cost == 0; }

  std::atomic<uint32_t> refs;
  int32_t cost;  // what it counts towards a channel's high-water mark
  int16_t device;
  uint8_t size_class;
  bool shared;
  Owns owns;
  union alignas(16) {
    Packet* next;  // while it is free
    void* block;   // device or pinned memory
    const prt_object_type_t* type;
    std::array<char, kInlineBytes> bytes;
  };
};
static_assert(sizeof(Packet) == kLine);

// Class 0 is a bare Packet. Then come multiples of a line, and four classes to each doubling.
constexpr size_t kSizeClasses = 200;
constexpr size_t kLargestPacket = size_t{1} << 50U;

constexpr unsigned size_class_of(size_t size) {
  if (size <= Packet::kInlineBytes) return 0;
  const unsigned shift = std::max(static_cast<unsigned>(std::bit_width(size - 1)), 9U) - 3;
  return 4 * (shift - 6) + static_cast<unsigned>((size - 1) >> shift) + 1;
}

constexpr size_t capacity_of(unsigned size_class) {
  const unsigned doublings = size_class <= 8 ? 0 : (size_class - 5) / 4;
  return size_t{size_class - 4 * doublings} << (doublings + 6);
}

// Owns the memory of one array's packets, until the array is deleted.
class Depot {
 public:
  Depot() = default;
  ~Depot();
  Depot(const Depot&) = delete;
  Depot& operator=(const Depot&) = delete;

  // How many packets move to or from a thread at a time.
  static int batch(unsigned size_class);
  // A list of that many, or null if there is no memory.
  Packet* take(unsigned size_class);
  void give(Packet* list);
  // While no other thread is at work: the references to all packets, and freeing the device and
  // pinned memory that they still hold.
  size_t references() const;
  void free_blocks();

 private:
  struct Slab {
    char* memory;
    unsigned size_class;
  };

  template <class Visit>
  void for_each_packet(const Visit& visit) const;

  std::mutex mutex_;
  std::array<std::vector<Packet*>, kSizeClasses> lists_;
  std::vector<Slab> slabs_;
};

// One thread's way to the depot.
class PacketCache {
 public:
  // `device_memory` is the size of a device, or 0 in an array that has none.
  PacketCache(Depot& depot, int32_t high_water, size_t device_memory)
      : depot_(depot),
        high_water_(static_cast<size_t>(high_water)),
        device_memory_(device_memory) {}

  // Null if there is no memory.
  Packet* allocate(size_t size);
  Packet* hold(const prt_object_type_t& type, void* object);
  // For data that lies elsewhere.
  Packet* wrap(void* data, size_t size, int device = Packet::kOnHost);
  // For memory of the device pool, which goes back there with the packet.
  Packet* adopt(void* block, size_t size, int device);

  [[gnu::always_inline]] void release(Packet* packet) {
    if (packet->release()) recycle(packet);
  }

 private:
  struct List {
    Packet* first = nullptr;
    int room = 0;  // before a batch goes back
  };

  Packet* take(unsigned size_class, size_t size);
  size_t cost_of(size_t size) const;
  [[gnu::noinline]] void recycle(Packet* packet);

  Depot& depot_;
  size_t high_water_;
  size_t device_memory_;
  std::array<List, kSizeClasses> lists_;
};

}  // namespace systole::prt
