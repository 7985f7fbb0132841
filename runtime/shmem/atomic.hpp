// One atomic operation on a symmetric word: an instruction where that is allowed, else a call of
// the winning atomic module.
#pragma once

#include <bit>

#include "runtime/shmem/access.hpp"

namespace systole {

uint64_t checked_atomic(const char* function, shmem_ctx_t ctx, Amo op, Result result,
                        const void* address, uint64_t value, uint64_t expected, size_t size,
                        int pe);

// Out of line, with the user's arguments first, so that the direct path needs no stack frame.
template <Amo kOp, Result kResult, class Word>
[[gnu::noinline]] Word checked_atomic_on(const void* address, Word value, int pe, Word expected,
                                         shmem_ctx_t ctx, const char* function) {
  return static_cast<Word>(
      checked_atomic(function, ctx, kOp, kResult, address, value, expected, sizeof(Word), pe));
}

template <class T>
using WordFor = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

// Null for the checked path.
template <class T>
[[gnu::always_inline]] inline WordFor<T>* find_word(shmem_ctx_t ctx, const T* address, int pe) {
  char* word = find_direct(process.atomic, ctx, address, sizeof(T), pe);
  return reinterpret_cast<uintptr_t>(address) % sizeof(T) == 0 ? reinterpret_cast<WordFor<T>*>(word)
                                                               : nullptr;
}

// `old` starts as what a compare-and-swap expects.
template <Amo kOp, Result kResult, class Word>
[[gnu::always_inline]] inline Word apply(Word* word, Word value, Word old) {
  // Acquire and release, as programs build their own locks and flags from these.
  constexpr int kOrder = __ATOMIC_ACQ_REL;
  if constexpr (kOp == Amo::kFetch) {
    old = __atomic_load_n(word, __ATOMIC_ACQUIRE);
  } else if constexpr (kOp == Amo::kCompareSwap) {
    __atomic_compare_exchange_n(word, &old, value, false, kOrder, __ATOMIC_ACQUIRE);
  } else if constexpr (kOp == Amo::kSwap && kResult == Result::kUnused) {
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
  } else if constexpr (kOp == Amo::kSwap) {
    old = __atomic_exchange_n(word, value, kOrder);
  } else if constexpr (kOp == Amo::kAdd) {
    old = __atomic_fetch_add(word, value, kOrder);
  } else if constexpr (kOp == Amo::kAnd) {
    old = __atomic_fetch_and(word, value, kOrder);
  } else if constexpr (kOp == Amo::kOr) {
    old = __atomic_fetch_or(word, value, kOrder);
  } else {
    old = __atomic_fetch_xor(word, value, kOrder);
  }
  return old;
}

template <Amo kOp, Result kResult, class T>
[[gnu::always_inline]] inline T atomic(const char* function, shmem_ctx_t ctx, const T* address,
                                       int pe, T operand = {}, T condition = {}) {
  const auto value = std::bit_cast<WordFor<T>>(operand);
  const auto expected = std::bit_cast<WordFor<T>>(condition);
  if (WordFor<T>* word = find_word(ctx, address, pe)) [[likely]]
    return std::bit_cast<T>(apply<kOp, kResult>(word, value, expected));
  return std::bit_cast<T>(
      checked_atomic_on<kOp, kResult>(address, value, pe, expected, ctx, function));
}

}  // namespace systole
