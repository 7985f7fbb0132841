// This PE's segments, as the target of remote operations.
#pragma once

#include <systole/mca/copy.h>

#include <atomic>
#include <vector>

#include "wire.hpp"

namespace systole::engine {

inline void store(char* dest, std::string_view data) {
  // Release: whoever sees this put sees the earlier ones.
  std::atomic_thread_fence(std::memory_order_release);
  systole_mca_copy(dest, data.data(), data.size());
}

// Stores the old value in `result`, unless that is null.
template <class Word>
void apply_to(void* address, const Amo& amo, void* result) {
  // Acquire and release, as programs build their own locks and flags from these.
  constexpr auto kOrder = std::memory_order_acq_rel;
  const std::atomic_ref word(*static_cast<Word*>(address));
  const auto value = static_cast<Word>(amo.value);
  auto old = static_cast<Word>(amo.expected);
  switch (amo.op) {
    case SYSTOLE_ATOMIC_FETCH: old = word.load(std::memory_order_acquire); break;
    case SYSTOLE_ATOMIC_CSWAP: word.compare_exchange_strong(old, value, kOrder); break;
    case SYSTOLE_ATOMIC_SWAP: old = word.exchange(value, kOrder); break;
    case SYSTOLE_ATOMIC_ADD: old = word.fetch_add(value, kOrder); break;
    case SYSTOLE_ATOMIC_AND: old = word.fetch_and(value, kOrder); break;
    case SYSTOLE_ATOMIC_OR: old = word.fetch_or(value, kOrder); break;
    case SYSTOLE_ATOMIC_XOR: old = word.fetch_xor(value, kOrder); break;
  }
  if (result != nullptr) std::memcpy(result, &old, sizeof old);
}

inline void apply(void* word, const Amo& amo, void* result) {
  amo.size == 4 ? apply_to<uint32_t>(word, amo, result) : apply_to<uint64_t>(word, amo, result);
}

class Memory {
 public:
  Memory() {
    for (int i = 0; services->segment(i) != nullptr; ++i)
      segments_.push_back(*services->segment(i));
    if (segments_.size() > kMostSegments)
      throw Error(cat("the program has more than ", kMostSegments, " segments"));
  }

  bool is_writable(int segment) const {
    return segments_[static_cast<size_t>(segment)].writable != 0;
  }

  // The address of a range that `place.pe` has named. Ends the job if it is not there.
  char* find(systole_mca_remote_t place, size_t bytes, bool writes) const {
    const auto index = static_cast<size_t>(place.segment);
    if (index >= segments_.size() || place.offset > segments_[index].size ||
        bytes > segments_[index].size - place.offset || (writes && !is_writable(place.segment)))
        [[unlikely]] {
      fatal("PE ", place.pe, " named ", bytes, " bytes at offset ", place.offset, " of segment ",
            place.segment, ", which this PE lacks or cannot write");
    }
    return static_cast<char*>(segments_[index].base) + place.offset;
  }

 private:
  std::vector<systole_mca_segment_t> segments_;
};

}  // namespace systole::engine
