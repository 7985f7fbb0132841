#include "runtime/dataflow/packet.hpp"

#include <sys/mman.h>
#include <systole/device.h>

#include <cstdlib>
#include <new>

#include <utility>

namespace systole::prt {
namespace {

constexpr size_t kSlabBytes = size_t{32} << 10U;
constexpr size_t kHugePage = size_t{2} << 20U;

size_t stride_of(unsigned size_class) { return sizeof(Packet) + capacity_of(size_class); }

char* allocate_slab(size_t bytes) {
  const bool huge = bytes >= kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : kLine, bytes) != 0) return nullptr;
  // A page fault for every 4 KiB takes longer than the copy that fills the packet.
  if (huge) madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  return static_cast<char*>(memory);
}

void free_contents(Packet& packet) {
  const Packet::Owns owned = std::exchange(packet.owns, Packet::Owns::kNothing);
  if (owned == Packet::Owns::kBlock) systole_device_free(packet.block);
  if (owned == Packet::Owns::kObject) packet.type->destroy(packet.data);
}

}  // namespace

Depot::~Depot() {
  for (const Slab& slab : slabs_) std::free(slab.memory);
}

int Depot::batch(unsigned size_class) {
  return static_cast<int>(std::clamp<size_t>(kSlabBytes / stride_of(size_class), 1, 128));
}

Packet* Depot::take(unsigned size_class) {
  const std::scoped_lock lock(mutex_);
  if (std::vector<Packet*>& lists = lists_[size_class]; !lists.empty()) {
    Packet* list = lists.back();
    lists.pop_back();
    return list;
  }
  const size_t stride = stride_of(size_class);
  auto count = static_cast<size_t>(batch(size_class));
  char* memory = allocate_slab(count * stride);
  if (memory == nullptr) return nullptr;
  slabs_.push_back({memory, size_class});
  Packet* list = nullptr;
  while (count-- > 0) {
    auto* packet = new (memory + count * stride) Packet();
    packet->size_class = static_cast<uint8_t>(size_class);
    packet->next = std::exchange(list, packet);
  }
  return list;
}

void Depot::give(Packet* list) {
  const std::scoped_lock lock(mutex_);
  lists_[list->size_class].push_back(list);
}

template <class Visit>
void Depot::for_each_packet(const Visit& visit) const {
  for (const Slab& slab : slabs_) {
    char* next = slab.memory;
    for (int left = batch(slab.size_class); left > 0; --left) {
      visit(*reinterpret_cast<Packet*>(std::exchange(next, next + stride_of(slab.size_class))));
    }
  }
}

size_t Depot::references() const {
  size_t count = 0;
  for_each_packet([&](const Packet& packet) { count += packet.refs; });
  return count;
}

void Depot::free_blocks() {
  for_each_packet([](Packet& packet) {
    if (packet.owns == Packet::Owns::kBlock) free_contents(packet);
  });
}

// A channel takes 16 packets however large they are, so that a pipeline of tiles keeps moving. But
// devices are small: there it takes only two, once those are more than its share of one.
size_t PacketCache::cost_of(size_t size) const {
  constexpr size_t kLeastPackets = 16;
  constexpr double kChannelsInDevice = 32;
  const size_t cost = std::min(size + sizeof(Packet), high_water_ / kLeastPackets);
  if (device_memory_ == 0) return cost;
  const double share =
      kChannelsInDevice * static_cast<double>(size) / static_cast<double>(device_memory_);
  return std::max(cost,
                  static_cast<size_t>(std::min(share, 0.5) * static_cast<double>(high_water_)));
}

Packet* PacketCache::take(unsigned size_class, size_t size) {
  List& list = lists_[size_class];
  if (list.first == nullptr) [[unlikely]] {
    list = {depot_.take(size_class), Depot::batch(size_class)};
    if (list.first == nullptr) return nullptr;
  }
  Packet* packet = std::exchange(list.first, list.first->next);
  ++list.room;
  packet->size = size;
  packet->refs.store(1, std::memory_order_relaxed);  // no other thread has it yet
  packet->cost = static_cast<int32_t>(cost_of(size));
  packet->device = Packet::kOnHost;
  packet->shared = false;
  return packet;
}

Packet* PacketCache::allocate(size_t size) {
  if (size > kLargestPacket) return nullptr;
  // Devices copy pinned memory at full speed, and without blocking.
  if (device_memory_ != 0 && size != 0)
    return adopt(systole_pinned_alloc(size), size, Packet::kOnHost);
  const unsigned size_class = size_class_of(size);
  Packet* packet = take(size_class, size);
  if (packet != nullptr) {
    packet->data = size_class == 0 ? static_cast<void*>(packet->bytes.data()) : packet + 1;
  }
  return packet;
}

Packet* PacketCache::hold(const prt_object_type_t& type, void* object) {
  if (type.size > kLargestPacket) return nullptr;
  Packet* packet = take(std::max(size_class_of(type.size), 1U), type.size);
  if (packet == nullptr) return nullptr;
  packet->cost = static_cast<int32_t>(cost_of(type.size + type.encode(object, nullptr)));
  packet->data = packet + 1;
  packet->type = &type;
  packet->owns = Packet::Owns::kObject;
  type.move(packet->data, object);
  return packet;
}

Packet* PacketCache::wrap(void* data, size_t size, int device) {
  Packet* packet = take(0, size);
  if (packet == nullptr) return nullptr;
  packet->data = data;
  packet->device = static_cast<int16_t>(device);
  return packet;
}

Packet* PacketCache::adopt(void* block, size_t size, int device) {
  Packet* packet = wrap(block, size, device);
  if (packet == nullptr) return nullptr;
  packet->block = block;
  packet->owns = Packet::Owns::kBlock;
  return packet;
}

void PacketCache::recycle(Packet* packet) {
  if (packet->owns != Packet::Owns::kNothing) [[unlikely]]
    free_contents(*packet);
  List& list = lists_[packet->size_class];
  if (list.room == 0) [[unlikely]] {
    // It holds two batches, or has never been used. A thread that only consumes must not hoard.
    list.room = Depot::batch(packet->size_class);
    if (list.first == nullptr) {
      list.room *= 2;
    } else {
      Packet* last = list.first;
      for (int i = 1; i < list.room; ++i) last = last->next;
      depot_.give(std::exchange(list.first, std::exchange(last->next, nullptr)));
    }
  }
  packet->next = std::exchange(list.first, packet);
  --list.room;
}

}  // namespace systole::prt
