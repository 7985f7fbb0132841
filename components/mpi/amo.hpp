// One atomic operation, and how the CPU does it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace mpi {

struct Amo {
  enum Operation : uint8_t { kFetch, kCompareSwap, kSwap, kAdd, kAnd, kOr, kXor };

  // Returns the old value.
  uint64_t apply(void* word) const {
    return size == 4 ? apply_to(*static_cast<uint32_t*>(word))
                     : apply_to(*static_cast<uint64_t*>(word));
  }

  Operation operation;
  size_t size;
  uint64_t value = 0;
  uint64_t expected = 0;

 private:
  template <class Word>
  Word apply_to(Word& target) const {
    // Acquire and release, as programs build their own locks and flags from these.
    constexpr auto kOrder = std::memory_order_acq_rel;
    const std::atomic_ref word(target);
    const auto operand = static_cast<Word>(value);
    auto old = static_cast<Word>(expected);
    switch (operation) {
      case kFetch: return word.load(std::memory_order_acquire);
      case kCompareSwap: word.compare_exchange_strong(old, operand, kOrder); return old;
      case kSwap: return word.exchange(operand, kOrder);
      case kAdd: return word.fetch_add(operand, kOrder);
      case kAnd: return word.fetch_and(operand, kOrder);
      case kOr: return word.fetch_or(operand, kOrder);
      default: return word.fetch_xor(operand, kOrder);
    }
  }
};

}  // namespace mpi
