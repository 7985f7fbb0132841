// Strided puts and gets, for a component that moves one block at a time.
#pragma once

#include <systole/mca/rma.h>

namespace systole::support {

// Calls move(remote block, local block) for each.
template <class Byte, class Move>
void for_each_block(size_t count, systole_mca_remote_t remote, ptrdiff_t remote_pitch, Byte* local,
                    ptrdiff_t local_pitch, const Move& move) {
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(count); ++i) {
    systole_mca_remote_t block = remote;
    block.offset += static_cast<size_t>(i * remote_pitch);
    move(block, local + i * local_pitch);
  }
}

template <auto kPut>
void put_each_block(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                    const systole_rma_blocks_t* blocks) {
  for_each_block(blocks->count, dest, blocks->dest_pitch, static_cast<const char*>(source),
                 blocks->source_pitch, [&](systole_mca_remote_t to, const char* from) {
                   kPut(ctx, to, from, blocks->bytes);
                 });
}

template <auto kGet>
void get_each_block(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                    const systole_rma_blocks_t* blocks) {
  for_each_block(blocks->count, source, blocks->source_pitch, static_cast<char*>(dest),
                 blocks->dest_pitch,
                 [&](systole_mca_remote_t from, char* to) { kGet(ctx, to, from, blocks->bytes); });
}

}  // namespace systole::support
