#include "common.hpp"

#include <cstring>

namespace basic {
namespace {

// With a constant size each copy is one move, not a call.
template <size_t kBytes>
void copy_each(char* dest, const char* source, const systole_rma_blocks_t& blocks) {
  const auto [bytes, count, dest_pitch, source_pitch] = blocks;
  for (ptrdiff_t i = 0; i < static_cast<ptrdiff_t>(count); ++i) {
    std::memmove(dest + i * dest_pitch, source + i * source_pitch, kBytes != 0 ? kBytes : bytes);
  }
}

}  // namespace

void* allocate_shared(size_t bytes) {
  void* memory = services->shared_alloc(bytes);
  if (memory == nullptr) {
    fatal("there is no room for ", bytes,
          " more bytes of shared rings and flags; raise the parameter base_scratch_size, whose "
          "default shrinks under ulimit -v and -f");
  }
  return memory;
}

void copy_blocks(void* dest, const void* source, const systole_rma_blocks_t& blocks) {
  auto* to = static_cast<char*>(dest);
  const auto* from = static_cast<const char*>(source);
  const auto bytes = static_cast<ptrdiff_t>(blocks.bytes);
  if (bytes == 0 || blocks.count == 0) return;
  if (blocks.count == 1 || (blocks.dest_pitch == bytes && blocks.source_pitch == bytes)) {
    copy_bytes(to, from, blocks.bytes * blocks.count);
    return;
  }
  switch (bytes) {
    case 1: copy_each<1>(to, from, blocks); break;
    case 2: copy_each<2>(to, from, blocks); break;
    case 4: copy_each<4>(to, from, blocks); break;
    case 8: copy_each<8>(to, from, blocks); break;
    case 16: copy_each<16>(to, from, blocks); break;
    default: copy_each<0>(to, from, blocks);
  }
}

}  // namespace basic
