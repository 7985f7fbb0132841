// The symmetric heap of one PE. The barriers that make its calls collective are the caller's.
#pragma once

#include <atomic>
#include <set>
#include <string>

#include "framework/util/allocator.hpp"
#include "runtime/memory/bounds.hpp"
#include "runtime/memory/large_pages.hpp"

namespace systole {

class Heap {
 public:
  // `variable` is what the user is told to raise. `bounds` is null without base_check, and
  // `large_pages` if they are off. See SharedMemory for `copies`.
  Heap(size_t size, std::string variable, Bounds* bounds, LargePages* large_pages, int copies);

  // Each returns null when the heap is full. An alignment of 0 asks for the usual one.
  void* allocate(const char* function, size_t bytes, size_t alignment = 0);
  void* allocate_zeroed(const char* function, size_t bytes);
  void* reallocate(const char* function, void* block, size_t bytes);
  void free(const char* function, void* block);

  // Ends the job unless this is the start of a block.
  size_t size_of(const char* function, const void* block) const;

  // Warns why an allocation returns NULL, unless it has given that reason before.
  void explain_once(const char* reason, const std::string& text);

  // For any thread. Relaxed: a block's users have passed a barrier since it was allocated.
  size_t high_water() const { return high_water_.load(std::memory_order_relaxed); }
  void keep_pages() { memory_.keep_pages(); }
  void add_twin(char* base) { memory_.add_twin(base); }
  const SharedMemory& memory() const { return memory_; }

 private:
  size_t offset_of(const void* block) const;
  void note_growth();
  void discard(void* block, size_t bytes);
  size_t with_gap(size_t bytes) const {
    return bounds_ != nullptr ? std::max(bytes, bytes + Bounds::kGap) : bytes;
  }

  size_t alignment_;  // of the base, on every PE
  SharedMemory memory_;
  Allocator allocator_;
  std::atomic<size_t> high_water_ = 0;
  std::string variable_;
  Bounds* bounds_;
  LargePages* large_pages_;
  std::set<std::string> explained_;
};

}  // namespace systole
