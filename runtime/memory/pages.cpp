#include "runtime/memory/pages.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/memory/memory_file.hpp"

namespace systole {
namespace {

using Visit = std::function<void(char*, size_t)>;

// The PAGEMAP_SCAN request of Linux 6.7, which older headers lack.
struct Region {
  uint64_t start, end, categories;
};
struct Scan {
  uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
  uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};
constexpr unsigned long kScanRequest = _IOWR('f', 16, Scan);
constexpr uint64_t kPresentOrSwapped = 1U << 3U | 1U << 4U;

// Each of these two returns where it had to stop.

// Takes no time for untouched memory.
char* by_scan(int pagemap, char* from, const char* end, const Visit& visit) {
  while (from < end) {
    std::array<Region, 64> regions{};
    Scan scan{.size = sizeof(Scan),
              .start = reinterpret_cast<uintptr_t>(from),
              .end = reinterpret_cast<uintptr_t>(end),
              .vec = reinterpret_cast<uintptr_t>(regions.data()),
              .vec_len = regions.size(),
              .category_anyof_mask = kPresentOrSwapped,
              .return_mask = kPresentOrSwapped};
    const int found = ioctl(pagemap, kScanRequest, &scan);
    if (found < 0) break;
    for (size_t i = 0; i < static_cast<size_t>(found); ++i) {
      visit(reinterpret_cast<char*>(regions[i].start), regions[i].end - regions[i].start);
    }
    from = reinterpret_cast<char*>(scan.walk_end);
  }
  return from;
}

// Eight bytes for each page, whose top two bits say present and swapped.
char* by_entries(int pagemap, char* from, const char* end, const Visit& visit) {
  const size_t page = page_size();
  std::array<uint64_t, 2048> entries;
  while (from < end) {
    const size_t count = std::min(entries.size(), static_cast<size_t>(end - from) / page);
    const auto at = static_cast<off_t>(reinterpret_cast<uintptr_t>(from) / page * 8);
    if (pread(pagemap, entries.data(), count * 8, at) != static_cast<ssize_t>(count * 8)) break;
    for (size_t i = 0; i < count; ++i, from += page) {
      if (entries[i] >> 62U != 0) visit(from, page);
    }
  }
  return from;
}

}  // namespace

void each_touched_run(char* base, size_t bytes, const Visit& visit) {
  if (bytes == 0) return;
  const char* end = base + bytes;
  const int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  char* rest = by_entries(pagemap, by_scan(pagemap, base, end, visit), end, visit);
  if (pagemap >= 0) close(pagemap);
  if (rest < end) visit(rest, static_cast<size_t>(end - rest));
}

// Not memcmp: in a sanitized program that would report the red zones between variables.
__attribute__((no_sanitize("address", "thread"))) bool page_is_zero(const char* page) {
  using Word [[gnu::may_alias]] = uint64_t;
  const auto* words = reinterpret_cast<const Word*>(page);
  for (size_t i = 0, count = page_size() / sizeof(Word); i < count; ++i) {
    if (words[i] != 0) return false;
  }
  return true;
}

}  // namespace systole
