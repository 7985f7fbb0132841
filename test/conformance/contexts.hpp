// What the rules of rma and atomic share: contexts, and symmetric memory of both kinds.
#pragma once

#include <shmem.h>
#include <systole/mca/rma.h>

#include <cstring>

#include "test/conformance/trial.hpp"

namespace systole::check {

// Fence and quiet go through the runtime, which calls them on every module in use.
class Context {
 public:
  Context() = default;
  // The default context stands in if no other can be made, which a module may refuse.
  explicit Context(long options) {
    if (shmem_ctx_create(options, &handle_) != 0) handle_ = SHMEM_CTX_DEFAULT;
  }
  ~Context() {
    if (handle_ != SHMEM_CTX_DEFAULT) shmem_ctx_destroy(handle_);
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  systole_mca_ctx_t* view() const { return systole_inspect_context(handle_); }
  void fence() const { shmem_ctx_fence(handle_); }
  void quiet(int pe = -1) const {
    pe < 0 ? shmem_ctx_quiet(handle_) : shmem_ctx_pe_quiet(handle_, &pe, 1);
  }

 private:
  shmem_ctx_t handle_ = SHMEM_CTX_DEFAULT;
};

constexpr std::array<long, 4> kContextOptions = {0, SHMEM_CTX_PRIVATE, SHMEM_CTX_SERIALIZED,
                                                 SHMEM_CTX_NOSTORE};

constexpr size_t kArenaBytes = 2U << 20U;
alignas(128) inline std::array<uint8_t, kArenaBytes> global_arena;

// Collective. For an arena in the heap and one among the globals, and for each distance between
// PEs, 0 included: clears its first `bytes`, and calls round(arena, distance).
inline void each_round(Trial& trial, size_t bytes,
                       const std::function<void(uint8_t*, int)>& round) {
  auto* heap = static_cast<uint8_t*>(shmem_align(128, bytes));
  trial.require(heap != nullptr, "the symmetric heap has no room for ", bytes, " bytes");
  for (uint8_t* arena : {heap, global_arena.data()}) {
    for (int distance = 0; distance < trial.n_pes; ++distance) {
      std::memset(arena, 0, bytes);
      trial.sync();
      round(arena, distance);
      trial.sync();
    }
  }
  shmem_free(heap);
}

}  // namespace systole::check
