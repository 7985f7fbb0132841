// Contexts, fence and quiet, which go to every rma and atomic module in use.
#pragma once

#include <systole/mca/rma.h>

#include <vector>

#include "framework/base/stack.hpp"

namespace systole {

class Ordering {
 public:
  Ordering(const Stack& rma, const Stack& atomic, const systole_mca_job_t& job);

  // False, with nothing left behind, if a module cannot make another.
  bool create(systole_mca_ctx_t& ctx) const;
  void destroy(systole_mca_ctx_t& ctx) const { destroy_first(modules_.size(), ctx); }

  // For a layer above the modules that holds operations back.
  void lead_with(void (*fence)(systole_mca_ctx_t*), void (*quiet)(systole_mca_ctx_t*, int)) {
    fences_.insert(fences_.begin(), fence);
    quiets_.insert(quiets_.begin(), quiet);
  }

  void fence(systole_mca_ctx_t& ctx) const {
    if (devices_in_use()) order_devices(ctx);
    for (const auto call : fences_) call(&ctx);
  }
  void quiet(systole_mca_ctx_t& ctx, int pe = -1) const {
    if (devices_in_use()) order_devices(ctx, pe);
    for (const auto call : quiets_) call(&ctx, pe);
  }

 private:
  void destroy_first(size_t count, systole_mca_ctx_t& ctx) const;
  // Relaxed: a thread with operations on device memory has already seen it set.
  bool devices_in_use() const {
    return __atomic_load_n(&job_.devices_in_use, __ATOMIC_RELAXED) != 0;
  }
  // A quiet, for a fence too: the next update may go through a module for host memory.
  void order_devices(systole_mca_ctx_t& ctx, int pe = -1) const;

  const systole_mca_job_t& job_;
  std::vector<void (*)(systole_mca_ctx_t*, int)> device_quiets_;
  std::vector<systole_mca_ordering_t> modules_;  // lowest first
  // Highest first: a wrapper may have held operations back.
  std::vector<void (*)(systole_mca_ctx_t*)> fences_;
  std::vector<void (*)(systole_mca_ctx_t*, int)> quiets_;
};

}  // namespace systole
