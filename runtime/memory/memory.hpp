// All of a PE's memory that peers can reach, as numbered segments.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "framework/base/params.hpp"
#include "runtime/memory/device_heap.hpp"
#include "runtime/memory/environment.hpp"
#include "runtime/memory/globals.hpp"
#include "runtime/memory/heap.hpp"

namespace systole {

class Memory {
 public:
  // The segments of the globals follow these two.
  static constexpr int kHeap = 0;
  static constexpr int kScratch = 1;
  static constexpr int kGlobals = 2;

  // In place of a segment, for the executable's constants, of which this PE has an equal copy.
  static constexpr int kConstants = -1;

  Memory(Globals& globals, DeviceHeap& device_heap, const Environment& environment,
         const Params& params, int pes_on_host);

  Heap& heap() { return *heap_; }
  LargePages& large_pages() { return large_pages_; }
  // In the scratch segment, and the same on every PE.
  size_t doorbell_offset() const { return doorbell_offset_; }
  DeviceHeap& device_heap() const { return device_heap_; }
  const std::vector<systole_mca_segment_t>& segments() const { return segments_; }
  // What must be the same on every PE.
  std::string layout() const;

  // Sets the segment and offset if the range lies inside one segment.
  bool locate(const void* address, size_t bytes, systole_mca_remote_t& where) const;

  // The same if users may name the range: not in the components' scratch, but in the constants.
  bool find_symmetric(const void* address, size_t bytes, systole_mca_remote_t& where) const;

  // Such as "flags+8" or "heap+4096", which unlike the address is the same on every PE.
  std::string place_text(const void* address) const;
  // The same for a place in the heap or the device heap.
  static std::string heap_place_text(systole_mca_remote_t place);

  // Null without base_check.
  Bounds* bounds() const { return bounds_.get(); }
  // With base_check, ends the job unless the range lies within one block or variable.
  void check_bounds(const char* function, const char* what, const void* address,
                    size_t bytes) const {
    if (bounds_) [[unlikely]]
      bounds_->check(function, what, address, bytes, heap_place(address).has_value());
  }

  // As segment_in_use in mca.h.
  size_t in_use(int segment);
  void keep_pages();

  void* allocate_scratch(size_t bytes);
  void free_scratch(void* address);

 private:
  std::optional<systole_mca_remote_t> heap_place(const void* address) const;

  const Globals& globals_;
  DeviceHeap& device_heap_;
  std::unique_ptr<Bounds> bounds_;
  LargePages large_pages_;
  size_t doorbell_offset_ = 0;
  std::unique_ptr<Heap> heap_;
  std::unique_ptr<SharedMemory> scratch_;
  std::unique_ptr<Allocator> scratch_allocator_;
  std::mutex scratch_mutex_;
  std::vector<systole_mca_segment_t> segments_;
};

}  // namespace systole
