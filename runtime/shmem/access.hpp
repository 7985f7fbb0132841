// From a user's address and PE to a place: directly where that is allowed, else with every check.
#pragma once

#include "runtime/core/arguments.hpp"

namespace systole {

// Null sends the caller to the checked path, which does the work or explains what is wrong.
[[gnu::always_inline]] inline char* find_direct(const Direct& direct, shmem_ctx_t ctx,
                                                const void* address, size_t bytes, int pe) {
  if (ctx != SHMEM_CTX_DEFAULT) {
    // While n_pes is 0 the handle may point at freed memory.
    if (direct.n_pes == 0 || reinterpret_cast<uintptr_t>(ctx) < kFirstObjectHandle ||
        static_cast<unsigned>(pe) >= ctx->ranks.size) [[unlikely]] {
      return nullptr;
    }
    pe = ctx->ranks.start + pe * ctx->ranks.stride;
  }
  return direct.find(address, bytes, pe);
}

enum class Use { kRead, kWrite };
// Whether a routine also works on the device heap.
enum class Heaps { kHost, kAll };

inline bool is_on_device(systole_mca_remote_t place) {
  return place.segment >= SYSTOLE_DEVICE_SEGMENTS;
}

// Each of these ends the job, naming the function and the value, unless the argument is good.

// Returns the segment and offset of a range that is not empty.
systole_mca_remote_t check_symmetric(const char* function, const char* what, const void* address,
                                     size_t bytes, Use use, Heaps heaps = Heaps::kHost);
// The same for a word, which has to be aligned.
systole_mca_remote_t check_word(const char* function, const char* what, const void* address,
                                size_t size, Use use, Heaps heaps = Heaps::kHost);

// check_symmetric for callers that need no place.
inline void require_symmetric(const char* function, const char* what, const void* address,
                              size_t bytes, Use use, Heaps heaps = Heaps::kHost) {
  if (bytes != 0 && !process.rma.heap.holds(address, bytes) &&
      !process.rma.globals.holds(address, bytes)) [[unlikely]] {
    check_symmetric(function, what, address, bytes, use, heaps);
  }
}

// A one-sided call on its way to a module.
struct Access {
  Access(const char* function, shmem_ctx_t handle, int rank);

  systole_mca_remote_t at_peer(systole_mca_remote_t place) const {
    place.pe = pe;
    return place;
  }
  // The module for a transfer between a place and a buffer of the caller's.
  const systole_rma_module_t& rma(const char* function, systole_mca_remote_t place,
                                  const void* buffer) const {
    return runtime.devices().in_use() && names_device_memory(place, buffer)
               ? rma_for_devices(function)
               : runtime.modules().rma(pe);
  }
  const systole_atomic_module_t& atomic(const char* function, systole_mca_remote_t word) const {
    return is_on_device(word) ? atomic_for_devices(function) : runtime.modules().atomic();
  }
  bool names_device_memory(systole_mca_remote_t place, const void* buffer) const;
  const systole_rma_module_t& rma_for_devices(const char* function) const;
  const systole_atomic_module_t& atomic_for_devices(const char* function) const;

  Runtime& runtime;
  Context& context;
  int pe;
};

}  // namespace systole
