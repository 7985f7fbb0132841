// Transparent large pages for the heap and the static data.
//
// Most systems give shared memory none of their own accord, and one for each first touch would make
// untouched memory resident. But the kernel collapses small pages on request. So at a barrier, if a
// large segment has gained pages, each 2 MiB of it that is fully touched becomes one page.
#pragma once

#include <vector>

#include "runtime/memory/memory_file.hpp"

namespace systole {

class LargePages {
 public:
  // Less than this fits in the TLB anyway, and barriers then need not look.
  static constexpr size_t kLeastBytes = size_t{8} << 20U;

  // The first bytes of a mapping that are in use, or no longer the same since `release`. One thread
  // at a time calls this class.
  void watch(const MemoryFile& file, char* base, size_t bytes);
  void release(char* start, size_t bytes);

  void attend() {
    if (is_watching_) [[unlikely]]
      look();
  }

 private:
  struct Area {
    const MemoryFile* file;
    char* base;
    char* first;                 // of its whole large pages
    std::vector<uint8_t> tries;  // left for each of those; 0 when it is done
    size_t resident = 0;         // bytes of the file, at the last scan
  };

  void look();
  bool scan(Area& area);

  std::vector<Area> areas_;
  bool is_watching_ = false;
  bool is_possible_ = true;
  int64_t next_look_ = 0;  // nanoseconds
};

}  // namespace systole
