// All of a PE's memory that peers can reach, as numbered segments.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "framework/base/params.hpp"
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

  Memory(Globals& globals, const Environment& environment, const Param& scratch_size,
         int pes_on_host);

  Heap& heap() { return *heap_; }
  const std::vector<systole_mca_segment_t>& segments() const { return segments_; }
  // What must be the same on every PE.
  std::string layout() const;

  // Sets the segment and offset if the range lies inside one segment.
  bool locate(const void* address, size_t bytes, systole_mca_remote_t& where) const;

  void keep_pages();

  void* allocate_scratch(size_t bytes);
  void free_scratch(void* address);

 private:
  std::unique_ptr<Heap> heap_;
  std::unique_ptr<SharedMemory> scratch_;
  std::unique_ptr<Allocator> scratch_allocator_;
  std::mutex scratch_mutex_;
  std::vector<systole_mca_segment_t> segments_;
};

}  // namespace systole
