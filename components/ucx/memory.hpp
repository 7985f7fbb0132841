// This PE's segments, as the target of remote operations.
#pragma once

#include <systole/mca/copy.h>

#include <atomic>
#include <cstring>
#include <map>
#include <vector>

#include "library.hpp"
#include "wire.hpp"

namespace ucx {

inline void store(char* dest, const void* source, size_t bytes) {
  // Release: whoever sees this put sees the earlier ones.
  std::atomic_thread_fence(std::memory_order_release);
  systole_mca_copy(dest, source, bytes);
}

// Returns the old value.
uint64_t apply(Amo amo, void* word, size_t size, uint64_t value, uint64_t expected);

// The native path registers memory a region at a time, when a peer first asks for its key: a
// device may pin what is registered, and most of a heap is never used.
struct Region {
  static constexpr size_t kBytes = size_t{16} << 20U;

  auto operator<=>(const Region&) const = default;

  uint8_t segment;
  uint64_t number;
};

class Memory : Pinned {
 public:
  explicit Memory(const Library& library);
  ~Memory();

  // These end the job if the range, which PE `from` has named, is not there.
  const char* readable(int from, size_t segment, size_t offset, size_t bytes) const {
    if (segment >= segments_.size() || offset > segments_[segment].size ||
        bytes > segments_[segment].size - offset) [[unlikely]] {
      refuse(from, segment, offset, bytes);
    }
    return static_cast<const char*>(segments_[segment].base) + offset;
  }
  char* writable(int from, size_t segment, size_t offset, size_t bytes) const {
    const char* place = readable(from, segment, offset, bytes);
    if (!is_writable(segment)) [[unlikely]]
      refuse(from, segment, offset, bytes);
    return const_cast<char*>(place);
  }
  bool is_writable(size_t segment) const { return segments_[segment].writable != 0; }

  // The payload of a kKey record. The caller holds the first port.
  const std::string& key(int from, Region region);

 private:
  struct Registration {
    ucp_mem_h handle = nullptr;
    std::string key;
  };

  [[noreturn]] static void refuse(int from, size_t segment, size_t offset, size_t bytes);

  const Library& library_;
  std::vector<systole_mca_segment_t> segments_;
  std::map<Region, Registration> registered_;
};

}  // namespace ucx
