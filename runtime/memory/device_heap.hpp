// The symmetric heap in device memory. It starts empty and grows by segments, because device memory
// is scarce and, unlike the host's, taken whether it is touched or not.
#pragma once

#include <systole/mca/device.h>

#include <array>
#include <memory>

#include "framework/coll/router.hpp"

namespace systole {

class DeviceHeap {
 public:
  DeviceHeap(systole_mca_job_t& job, Devices& devices, Progress& progress);
  ~DeviceHeap();
  DeviceHeap(const DeviceHeap&) = delete;
  DeviceHeap& operator=(const DeviceHeap&) = delete;

  // Collective. Null on every PE when one has no room.
  void* allocate(const char* function, size_t bytes, Router& world);
  // Ends the job unless a block starts here. The barrier before free is the caller's.
  size_t size_of(const char* function, const void* block) const;
  void free(const void* block);

  // Any thread may call these three. locate sets the segment and offset if one holds the range.
  bool locate(const void* address, size_t bytes, systole_mca_remote_t& where) const;
  const systole_device_segment_t* segment(int index) const;
  // Where the PE's device reaches a place in a segment, or null.
  char* map(systole_mca_remote_t place, bool& atomics) const;

 private:
  struct Segment;
  // Each is at least an eighth of all before it, so no device holds this many.
  static constexpr int kMostSegments = 128;

  int count() const;
  Segment& at(int index) const;
  bool grow(const char* function, size_t bytes, Router& world);

  systole_mca_job_t& job_;
  Devices& devices_;
  Progress& progress_;
  std::array<std::unique_ptr<Segment>, kMostSegments> segments_;
  size_t size_ = 0;
};

}  // namespace systole
