// Mapping a segment so that the kernel can use large pages for it.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace systole::support {

constexpr size_t kLargePage = size_t{2} << 20U;

// What to pass to munmap. A file from the reserved pool is mapped only in whole large pages.
constexpr size_t mapped_bytes(size_t bytes) {
  return bytes < kLargePage ? bytes : (bytes + kLargePage - 1) / kLargePage * kLargePage;
}

// Shares part of a file, at an address that is congruent to its offset. Core files leave it out.
// Null, with errno set, if it cannot.
inline char* map_aligned(int fd, uint64_t offset, size_t bytes, int protection, size_t alignment) {
  bytes = mapped_bytes(bytes);
  void* area = mmap(nullptr, bytes + alignment, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (area == MAP_FAILED) return nullptr;
  const size_t lead = (offset - reinterpret_cast<uintptr_t>(area)) & (alignment - 1);
  char* base = static_cast<char*>(area) + lead;
  if (lead != 0) munmap(area, lead);
  munmap(base + bytes, alignment - lead);
  if (mmap(base, bytes, protection, MAP_SHARED | MAP_FIXED, fd, static_cast<off_t>(offset)) ==
      MAP_FAILED) {
    const int cause = errno;
    munmap(base, bytes);
    errno = cause;
    return nullptr;
  }
  madvise(base, bytes, MADV_DONTDUMP);
  return base;
}

}  // namespace systole::support
