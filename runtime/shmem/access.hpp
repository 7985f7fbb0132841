// From a user's address and PE to a place: directly where that is allowed, else with every check.
#pragma once

#include "framework/diag/messages.hpp"
#include "runtime/core/runtime.hpp"

namespace systole {

// Null sends the caller to the checked path, which does the work or explains what is wrong.
[[gnu::always_inline]] inline char* find_direct(const Direct& direct, shmem_ctx_t ctx,
                                                const void* address, size_t bytes, int pe) {
  if (ctx != SHMEM_CTX_DEFAULT) {
    // While n_pes is 0 the handle may point at freed memory.
    if (direct.n_pes == 0 || reinterpret_cast<uintptr_t>(ctx) < kFirstObjectHandle ||
        static_cast<unsigned>(pe) >= ctx->strided_size) [[unlikely]] {
      return nullptr;
    }
    pe = ctx->start + pe * ctx->stride;
  }
  return direct.find(address, bytes, pe);
}

// count * size, or a number that no segment holds.
[[gnu::always_inline]] inline size_t saturated(size_t count, size_t size) {
  size_t bytes = 0;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

enum class Use { kRead, kWrite };
// Whether a routine also works on the device heap.
enum class Heaps { kHost, kAll };

// A place's segment when it is in the executable's constants, of which this PE has an equal copy.
constexpr int kConstants = -1;

inline bool is_on_device(systole_mca_remote_t place) {
  return place.segment >= SYSTOLE_DEVICE_SEGMENTS;
}

// Sets the segment and offset if users may name this range.
bool find_symmetric(const Memory& memory, const void* address, size_t bytes,
                    systole_mca_remote_t& place);

[[noreturn, gnu::cold]] void out_of_range(const char* function, const Team& team, int rank,
                                          const char* what);

// Each of these ends the job, naming the function and the value, unless the argument is good.

// Returns the job's number for a rank of the team.
inline int check_pe(const char* function, const Team& team, int rank, const char* what = "PE") {
  if (rank < 0 || rank >= team.view.size) out_of_range(function, team, rank, what);
  return team.pe_of(rank);
}

// Returns the segment and offset of a range that is not empty.
systole_mca_remote_t check_symmetric(const char* function, const char* what, const void* address,
                                     size_t bytes, Use use, Heaps heaps = Heaps::kHost);
// The same for a word, which has to be aligned.
systole_mca_remote_t check_word(const char* function, const char* what, const void* address,
                                size_t size, Use use, Heaps heaps = Heaps::kHost);

inline void check_not_null(const char* function, const char* what, const void* address) {
  if (address == nullptr) [[unlikely]]
    fail(function, what, " is NULL");
}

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
    return runtime.devices.in_use() && names_device_memory(place, buffer)
               ? rma_for_devices(function)
               : *runtime.rma->table<systole_rma_module_t>(pe);
  }
  const systole_atomic_module_t& atomic(const char* function, systole_mca_remote_t word) const {
    return is_on_device(word) ? atomic_for_devices(function) : *runtime.atomic;
  }
  bool names_device_memory(systole_mca_remote_t place, const void* buffer) const;
  const systole_rma_module_t& rma_for_devices(const char* function) const;
  const systole_atomic_module_t& atomic_for_devices(const char* function) const;

  Runtime& runtime;
  Context& context;
  int pe;
};

}  // namespace systole
