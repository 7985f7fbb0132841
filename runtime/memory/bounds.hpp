// base_check: a buffer must lie within one block of a heap, or within one variable.
#pragma once

#include <cstdint>
#include <map>
#include <shared_mutex>

namespace systole {

class Bounds {
 public:
  // Left free after each block while the host's heap has room, so that an index just past a block
  // does not land in the next.
  static constexpr size_t kGap = 64;

  // With the size that the user asked for.
  void allocated(const void* block, size_t bytes);
  void freed(const void* block);

  // Ends the job if the range is wrong. Memory of any other kind passes.
  void check(const char* function, const char* what, const void* address, size_t bytes,
             bool in_heap) const;

 private:
  mutable std::shared_mutex mutex_;
  std::map<uintptr_t, size_t> blocks_;
};

}  // namespace systole
