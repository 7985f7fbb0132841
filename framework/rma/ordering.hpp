// Contexts, fence and quiet, which go to every rma and atomic module in use.
#pragma once

#include <systole/mca/rma.h>

#include <vector>

#include "framework/base/stack.hpp"

namespace systole {

class Ordering {
 public:
  Ordering(const Stack& rma, const Stack& atomic);

  // False, with nothing left behind, if a module cannot make another.
  bool create(systole_mca_ctx_t& ctx) const;
  void destroy(systole_mca_ctx_t& ctx) const { destroy_first(modules_.size(), ctx); }

  void fence(systole_mca_ctx_t& ctx) const {
    for (const auto call : fences_) call(&ctx);
  }
  void quiet(systole_mca_ctx_t& ctx, int pe = -1) const {
    for (const auto call : quiets_) call(&ctx, pe);
  }

 private:
  void destroy_first(size_t count, systole_mca_ctx_t& ctx) const;

  std::vector<systole_mca_ordering_t> modules_;  // lowest first
  // Highest first: a wrapper may have held operations back.
  std::vector<void (*)(systole_mca_ctx_t*)> fences_;
  std::vector<void (*)(systole_mca_ctx_t*, int)> quiets_;
};

}  // namespace systole
