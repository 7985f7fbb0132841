// The rma framework: puts and gets. Each peer has its own modules.
#pragma once

#include <systole/mca/rma.h>

#include <array>

#include <systole/mca/support/blocks.hpp>
#include "framework/base/framework.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_rma_module_t, name)
inline constexpr std::array kRmaNeeds = {NEEDS(put), NEEDS(get)};
#undef NEEDS

inline constexpr Framework kRma = {
    .name = "rma",
    .help = "put, get, signal, fence and quiet",
    .version = SYSTOLE_RMA_VERSION,
    .choice = Choice::kPerPeer,
    .first_operation = kAfterOrdering,
    .required = kRmaNeeds,
    .first_unmerged = offsetof(systole_rma_module_t, put_signal_nbi)};

// What stands in for the entries that a module may leave out.

inline auto put_nbi_of(const systole_rma_module_t& rma) {
  return rma.put_nbi != nullptr ? rma.put_nbi : rma.put;
}
inline auto get_nbi_of(const systole_rma_module_t& rma) {
  return rma.get_nbi != nullptr ? rma.get_nbi : rma.get;
}

inline void put_blocks(const systole_rma_module_t& rma, systole_mca_ctx_t* ctx,
                       systole_mca_remote_t dest, const void* source,
                       const systole_rma_blocks_t& blocks) {
  if (rma.put_blocks != nullptr) return rma.put_blocks(ctx, dest, source, &blocks);
  support::for_each_block(
      blocks.count, dest, blocks.dest_pitch, static_cast<const char*>(source), blocks.source_pitch,
      [&](systole_mca_remote_t to, const char* from) { rma.put(ctx, to, from, blocks.bytes); });
}

}  // namespace systole
