// The one-sided operations in OpenSHMEM 1.4 or later, for Systole and for its peers.
#pragma once

#include <shmem.h>

#include "contrib/bench/harness/benchmark.hpp"

namespace bench {

template <long kContextOptions>
class ShmemAccess {
 public:
  // Threads share the default context only where the library has no other to give.
  explicit ShmemAccess(const ThreadShare& share) {
    if (share.threads == 1 || shmem_ctx_create(kContextOptions, &ctx_) != 0) {
      ctx_ = SHMEM_CTX_DEFAULT;
    }
  }
  ~ShmemAccess() {
    if (ctx_ != SHMEM_CTX_DEFAULT) shmem_ctx_destroy(ctx_);
  }
  ShmemAccess(const ShmemAccess&) = delete;
  ShmemAccess& operator=(const ShmemAccess&) = delete;

  void put(void* dest, const void* source, size_t bytes, int pe) {
    shmem_ctx_putmem(ctx_, dest, source, bytes, pe);
  }
  void get(void* dest, const void* source, size_t bytes, int pe) {
    shmem_ctx_getmem(ctx_, dest, source, bytes, pe);
  }
  void start_put(void* dest, const void* source, size_t bytes, int pe) {
    shmem_ctx_putmem_nbi(ctx_, dest, source, bytes, pe);
  }
  void start_get(void* dest, const void* source, size_t bytes, int pe) {
    shmem_ctx_getmem_nbi(ctx_, dest, source, bytes, pe);
  }
  void quiet() { shmem_ctx_quiet(ctx_); }

  void store(uint64_t* word, uint64_t value, int pe) { shmem_ctx_uint64_p(ctx_, word, value, pe); }
  uint64_t load(uint64_t* word, int pe) { return shmem_ctx_uint64_g(ctx_, word, pe); }
  // The data arrives first.
  void put_and_store(void* dest, const void* source, size_t bytes, uint64_t* word, uint64_t value,
                     int pe) {
#ifdef SHMEM_SIGNAL_SET
    shmem_ctx_putmem_signal(ctx_, dest, source, bytes, word, value, SHMEM_SIGNAL_SET, pe);
#else
    put(dest, source, bytes, pe);
    shmem_ctx_fence(ctx_);
    store(word, value, pe);
#endif
  }
  static void wait_for(uint64_t* word, uint64_t value) {
    shmem_uint64_wait_until(word, SHMEM_CMP_EQ, value);
  }

  uint64_t fetch_add(uint64_t* word, uint64_t value, int pe) {
    return shmem_ctx_ulong_atomic_fetch_add(ctx_, word, value, pe);
  }
  uint64_t compare_swap(uint64_t* word, uint64_t expected, uint64_t value, int pe) {
    return shmem_ctx_ulong_atomic_compare_swap(ctx_, word, expected, value, pe);
  }
  void add(uint64_t* word, uint64_t value, int pe) {
    shmem_ctx_ulong_atomic_add(ctx_, word, value, pe);
  }
  static void lock(uint64_t* word) { shmem_set_lock(reinterpret_cast<long*>(word)); }
  static void unlock(uint64_t* word) { shmem_clear_lock(reinterpret_cast<long*>(word)); }

 private:
  shmem_ctx_t ctx_ = SHMEM_CTX_DEFAULT;
};

}  // namespace bench
