// The direct path: a put, get or atomic on memory that is mapped here, without calling a module.
#pragma once

#include <systole/shmem/direct.h>

#include <cstdint>

#include "framework/modules.hpp"
#include "runtime/memory/memory.hpp"

namespace systole {

// A segment here, and where each PE's copy of it is mapped.
struct Window {
  static constexpr size_t kMargin = 16;

  uintptr_t base = 0;
  size_t size = 0;
  size_t size_less_margin = 0;
  char* const* views = nullptr;  // by PE; null where the winning module has to see the call

  bool holds(const volatile void* address, size_t bytes) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base;
    return offset < size && bytes <= size - offset;
  }
  // The same in one comparison for a word, which may miss the very last of the segment.
  [[gnu::always_inline]] bool surely_holds(const void* address, size_t bytes) const {
    if (!__builtin_constant_p(bytes) || bytes > kMargin) return holds(address, bytes);
    return holds_small(address);
  }
  // For up to kMargin bytes.
  bool holds_small(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - base < size_less_margin;
  }
};

// All that a put or an atomic needs. All zero unless the library is usable.
struct alignas(64) Direct {
  unsigned n_pes = 0;
  Window heap;
  Window globals;
  // A caller's own buffer is surely host memory if it lies above this: NULL until devices are in
  // use, and then the last address. One comparison thus tests for both.
  uintptr_t host_above = 0;

  [[gnu::always_inline]] bool is_host(const void* buffer) const {
    // Relaxed: a thread that was given device memory has synchronized with the first use.
    return reinterpret_cast<uintptr_t>(buffer) > __atomic_load_n(&host_above, __ATOMIC_RELAXED);
  }

  // Opens or closes the path for inlined code.
  void show_to(systole_direct_t& programs) const {
    programs.heap = {heap.base, heap.size_less_margin};
    programs.globals = {globals.base, globals.size_less_margin};
  }

  // Where a symmetric range of a PE is mapped. Null sends the caller to the checked path.
  [[gnu::always_inline]] char* find(const void* address, size_t bytes, int pe) const {
    if (static_cast<unsigned>(pe) >= n_pes) [[unlikely]]
      return nullptr;
    const auto in = [&](const Window& window) __attribute__((always_inline)) -> char* {
      char* view = __atomic_load_n(&window.views[pe], __ATOMIC_RELAXED);  // see Mappings::open
      if (view == nullptr) [[unlikely]]
        return nullptr;
      char* target = view + (reinterpret_cast<uintptr_t>(address) - window.base);
      if (target == nullptr) __builtin_unreachable();
      return target;
    };
    if (heap.surely_holds(address, bytes)) [[likely]]
      return in(heap);
    if (globals.surely_holds(address, bytes)) [[likely]]
      return in(globals);
    return nullptr;
  }
};

// Where the rma modules have mapped the PEs' memory.
class Mappings {
 public:
  // Unless `at_start`, each PE's direct path opens at its first use.
  Mappings(const Modules& modules, Memory& memory, const systole_mca_job_t& job, bool at_start);

  bool maps(int pe) const { return pe == pe_ || systole_rma_maps(&modules_.rma(pe), pe) != 0; }
  // Of a PE's copy of a segment; null if it is not mapped.
  char* base(int pe, int segment);
  void use(int pe) {
    if (!is_open_[static_cast<size_t>(pe)].load(std::memory_order_acquire)) [[unlikely]]
      open(pe);
  }
  // Whether every put and atomic on the heap and the globals can take the direct path.
  bool all_direct() const { return all_direct_; }
  Direct for_rma() const { return direct(rma_); }
  Direct for_atomics() const { return direct(atomic_); }

 private:
  struct Views {
    std::vector<char*> heap;
    std::vector<char*> globals;
  };

  void open(int pe);
  char* view(int pe, int segment) const;
  Direct direct(const Views& views) const;

  const Modules& modules_;
  Memory& memory_;
  const int pe_;
  Views rma_;
  Views atomic_;
  std::vector<std::atomic<bool>> is_open_;
  std::mutex opening_;
  bool all_direct_ = true;
};

}  // namespace systole
