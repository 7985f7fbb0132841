#include "runtime/memory/device_heap.hpp"

#include <algorithm>

#include "framework/diag/messages.hpp"
#include "framework/util/allocator.hpp"

namespace systole {
namespace {

constexpr size_t kSmallestSegment = size_t{2} << 20U;

// What each PE tells the others about a new segment.
struct SegmentOffer {
  uint64_t asked;
  uint64_t has_room;
  systole_device_handle_t handle;
};

}  // namespace

struct DeviceHeap::Segment {
  systole_device_segment_t view;
  Allocator blocks;
  std::vector<systole_device_handle_t> handles;
};

DeviceHeap::DeviceHeap(systole_mca_job_t& job, Devices& devices, Progress& progress)
    : job_(job), devices_(devices), progress_(progress) {}
DeviceHeap::~DeviceHeap() = default;

int DeviceHeap::count() const {
  return __atomic_load_n(&job_.device_segments, __ATOMIC_ACQUIRE);  // pairs with grow
}

DeviceHeap::Segment& DeviceHeap::at(int index) const {
  return *segments_.at(static_cast<size_t>(index - SYSTOLE_DEVICE_SEGMENTS));
}

const systole_device_segment_t* DeviceHeap::segment(int index) const {
  const bool exists = index >= SYSTOLE_DEVICE_SEGMENTS && index - SYSTOLE_DEVICE_SEGMENTS < count();
  return exists ? &at(index).view : nullptr;
}

bool DeviceHeap::locate(const void* address, size_t bytes, systole_mca_remote_t& where) const {
  for (int index = SYSTOLE_DEVICE_SEGMENTS + count(); index-- > SYSTOLE_DEVICE_SEGMENTS;) {
    const systole_device_segment_t& view = at(index).view;
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(view.base);
    if (offset < view.size && bytes <= view.size - offset) {
      where.segment = index;
      where.offset = offset;
      return true;
    }
  }
  return false;
}

char* DeviceHeap::map(systole_mca_remote_t place, bool& atomics) const {
  const systole_device_segment_t& view = at(place.segment).view;
  atomics = place.pe == job_.pe;
  void* base = place.pe == job_.pe ? view.base : nullptr;
  if (base == nullptr && progress_.boot->is_local(place.pe) != 0)
    base = devices_.map(view.device, view.handles[place.pe], atomics);
  return base != nullptr ? static_cast<char*>(base) + place.offset : nullptr;
}

bool DeviceHeap::grow(const char* function, size_t bytes, Router& world) {
  if (count() == kMostSegments) return false;
  const int device = devices_.selected();
  const size_t size =
      round_up(std::max(std::min(bytes, SIZE_MAX / 2), size_ / 8), kSmallestSegment);
  void* base = devices_.try_allocate(function, device, size);

  std::vector<SegmentOffer> offers(static_cast<size_t>(job_.n_pes));
  const auto exchange = [&](const SegmentOffer& mine) {
    systole_coll_request_t request{.op = SYSTOLE_COLL_ALLGATHER,
                                   .function = function,
                                   .dest = offers.data(),
                                   .source = &mine,
                                   .count = sizeof mine,
                                   .element_size = 1};
    world.run(request);
  };
  SegmentOffer mine{.asked = bytes, .has_room = base != nullptr ? 1U : 0U};
  exchange(mine);
  for (const SegmentOffer& offer : offers) {
    if (offer.asked == bytes) continue;
    fail(function, "this PE asks for ", bytes, " bytes of device memory, and PE ",
         &offer - offers.data(), " for ", offer.asked);
  }
  if (const auto full = std::ranges::find(offers, 0U, &SegmentOffer::has_room);
      full != offers.end()) {
    if (full - offers.begin() == job_.pe) {
      warn(cat(function, " returns NULL: ", devices_.shortage(device, size)));
    }
    devices_.free(function, base);
    return false;
  }
  // Only now, because the pool cannot give back memory that it has shared.
  if (offers.size() > 1) devices_.share(base, mine.handle);
  exchange(mine);

  auto segment = std::make_unique<Segment>(Segment{{base, size, device}, Allocator(size)});
  for (const SegmentOffer& offer : offers) segment->handles.push_back(offer.handle);
  segment->view.handles = segment->handles.data();
  segments_.at(static_cast<size_t>(count())) = std::move(segment);
  size_ += size;
  // A PE that has left still serves its device memory, so all others waiting is no deadlock.
  if (progress_.one_caller) progress_.one_caller = false;
  // Release: other threads then read the segment without a lock.
  __atomic_fetch_add(&job_.device_segments, 1, __ATOMIC_RELEASE);
  return true;
}

void* DeviceHeap::allocate(const char* function, size_t bytes, Router& world) {
  for (int index = SYSTOLE_DEVICE_SEGMENTS;; ++index) {
    if (segment(index) == nullptr && !grow(function, bytes, world)) return nullptr;
    if (const auto offset = at(index).blocks.allocate(bytes, SYSTOLE_DEVICE_ALIGNMENT)) {
      return static_cast<char*>(at(index).view.base) + *offset;
    }
  }
}

size_t DeviceHeap::size_of(const char* function, const void* block) const {
  systole_mca_remote_t place{};
  const auto size =
      locate(block, 1, place) ? at(place.segment).blocks.size_of(place.offset) : std::nullopt;
  if (!size)
    fail(function, block, " is not the start of a block of the device heap, or was freed already");
  return *size;
}

void DeviceHeap::free(const void* block) {
  if (systole_mca_remote_t place{}; locate(block, 1, place))
    at(place.segment).blocks.free(place.offset);
}

}  // namespace systole
