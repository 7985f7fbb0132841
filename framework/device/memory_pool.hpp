// The memory of one device, or the pinned memory. A module's own allocations are slow and may wait
// for every stream, so the pool takes large slabs from it and keeps them.
#pragma once

#include <systole/mca/device.h>

#include <map>
#include <mutex>
#include <string>

#include "framework/util/allocator.hpp"

namespace systole {

class MemoryPool {
 public:
  MemoryPool(const systole_device_module_t& module, int device)
      : module_(module), device_(device) {}
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  void* allocate(size_t bytes);  // null when none is left
  bool free(void* address);      // false unless a block starts there
  bool share(const void* address, systole_device_handle_t& handle);
  // Why allocate failed.
  std::string shortage(size_t bytes);

 private:
  struct Slab {
    char* base;
    size_t size;
    Allocator blocks;
    bool shared = false;  // peers may have mapped it, so it stays to the end
    systole_device_handle_t handle{};
  };

  Slab* holding(const void* address);
  size_t next_slab_size(size_t bytes);
  Slab* add_slab(size_t size);
  void give_back_empty_slabs();

  const systole_device_module_t& module_;
  const int device_;
  std::mutex mutex_;
  std::map<const void*, Slab> slabs_;  // by base
  std::multimap<size_t, Slab*> by_size_;
  size_t held_ = 0;
};

}  // namespace systole
