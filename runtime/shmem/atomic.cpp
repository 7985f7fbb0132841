// Every atomic routine.
#include "runtime/shmem/define.hpp"

#include <cstring>

#include "runtime/debug/observer.hpp"
#include "runtime/debug/strict.hpp"
#include "runtime/shmem/atomic.hpp"
#include "runtime/shmem/transfer.hpp"

namespace systole {

namespace {

systole_mca_remote_t word_for(const char* function, const Access& access, Amo op,
                              const void* address, size_t size) {
  const bool reads = op == Amo::kFetch;
  return access.at_peer(check_word(function, reads ? "source" : "dest", address, size,
                                   reads ? Use::kRead : Use::kWrite, Heaps::kAll));
}

template <class Word>
[[gnu::noinline]] void checked_fetch_nbi(const char* function, shmem_ctx_t ctx, Amo op, void* fetch,
                                         const void* address, Word value, Word expected, int pe) {
  const Access access(function, ctx, pe);
  const auto word = word_for(function, access, op, address, sizeof(Word));
  check_not_null(function, "fetch", fetch);
  Runtime& runtime = access.runtime;
  const bool to_host = !runtime.devices().holds(fetch);
  if (const auto& module = access.atomic(function, word);
      module.fetch_nbi != nullptr && to_host && word.segment != Memory::kConstants) {
    const ObservedAccess observed(
        runtime.observer(), {OneSided::kAtomic, function, &module.base, access.pe, sizeof(Word)});
    module.fetch_nbi(&access.context.view, static_cast<systole_atomic_op_t>(op), fetch, word,
                     expected, value, sizeof(Word));
    return;
  }
  const auto old = static_cast<Word>(checked_atomic(function, ctx, op, Result::kFetched, address,
                                                    value, expected, sizeof(Word), pe));
  if (runtime.strict() && to_host) {
    runtime.strict()->at_quiet(&access.context.view, -1,
                               [=] { std::memcpy(fetch, &old, sizeof old); });
  } else {
    copy_from_host(function, fetch, &old, sizeof old);
  }
}

}  // namespace

uint64_t checked_atomic(const char* function, shmem_ctx_t ctx, Amo op, Result result,
                        const void* address, uint64_t value, uint64_t expected, size_t size,
                        int pe) {
  const Access access(function, ctx, pe);
  const auto word = word_for(function, access, op, address, size);
  if (word.segment == Memory::kConstants) {
    return size == 4 ? *static_cast<const uint32_t*>(address)
                     : *static_cast<const uint64_t*>(address);
  }
  const systole_atomic_module_t& module = access.atomic(function, word);
  const ObservedAccess observed(access.runtime.observer(),
                                {OneSided::kAtomic, function, &module.base, access.pe, size});
  return call_atomic(module, &access.context.view, op, result, word, size, value, expected);
}

namespace api {
namespace {

template <Amo kOp, class T>
[[gnu::always_inline]] inline void fetch_nbi(const char* function, shmem_ctx_t ctx, T* fetch,
                                             const T* address, int pe, T operand = {},
                                             T condition = {}) {
  const auto value = std::bit_cast<WordFor<T>>(operand);
  const auto expected = std::bit_cast<WordFor<T>>(condition);
  WordFor<T>* word = find_word(ctx, address, pe);
  if (word != nullptr && process.rma.is_host(fetch)) [[likely]] {
    *fetch = std::bit_cast<T>(apply<kOp, Result::kFetched>(word, value, expected));
  } else {
    checked_fetch_nbi(function, ctx, kOp, fetch, address, value, expected, pe);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define INLINE_TEMPLATE \
  template <class T>    \
  [[gnu::always_inline]] inline

#define UPDATE(PLAIN, FETCHING, OP)                                                             \
  INLINE_TEMPLATE void PLAIN(const char* function, shmem_ctx_t ctx, T* dest, T value, int pe) { \
    atomic<OP, Result::kUnused>(function, ctx, dest, pe, value);                                \
  }                                                                                             \
  INLINE_TEMPLATE T FETCHING(const char* function, shmem_ctx_t ctx, T* dest, T value, int pe) { \
    return atomic<OP, Result::kFetched>(function, ctx, dest, pe, value);                        \
  }                                                                                             \
  INLINE_TEMPLATE void FETCHING##_nbi(const char* function, shmem_ctx_t ctx, T* fetch, T* dest, \
                                      T value, int pe) {                                        \
    fetch_nbi<OP>(function, ctx, fetch, dest, pe, value);                                       \
  }

#define DEPRECATED(OLD, NAME)                                    \
  INLINE_TEMPLATE auto OLD(const char* function, auto... rest) { \
    return NAME<T>(function, SHMEM_CTX_DEFAULT, rest...);        \
  }
// NOLINTEND(bugprone-macro-parentheses)

UPDATE(atomic_set, atomic_swap, Amo::kSwap)
UPDATE(atomic_add, atomic_fetch_add, Amo::kAdd)
UPDATE(atomic_and, atomic_fetch_and, Amo::kAnd)
UPDATE(atomic_or, atomic_fetch_or, Amo::kOr)
UPDATE(atomic_xor, atomic_fetch_xor, Amo::kXor)

INLINE_TEMPLATE T atomic_fetch(const char* function, shmem_ctx_t ctx, const T* source, int pe) {
  return atomic<Amo::kFetch, Result::kFetched>(function, ctx, source, pe);
}
INLINE_TEMPLATE T atomic_compare_swap(const char* function, shmem_ctx_t ctx, T* dest, T cond,
                                      T value, int pe) {
  return atomic<Amo::kCompareSwap, Result::kFetched>(function, ctx, dest, pe, value, cond);
}
INLINE_TEMPLATE void atomic_inc(const char* function, shmem_ctx_t ctx, T* dest, int pe) {
  atomic_add<T>(function, ctx, dest, 1, pe);
}
INLINE_TEMPLATE T atomic_fetch_inc(const char* function, shmem_ctx_t ctx, T* dest, int pe) {
  return atomic_fetch_add<T>(function, ctx, dest, 1, pe);
}
INLINE_TEMPLATE void atomic_fetch_nbi(const char* function, shmem_ctx_t ctx, T* fetch,
                                      const T* source, int pe) {
  fetch_nbi<Amo::kFetch>(function, ctx, fetch, source, pe);
}
INLINE_TEMPLATE void atomic_compare_swap_nbi(const char* function, shmem_ctx_t ctx, T* fetch,
                                             T* dest, T cond, T value, int pe) {
  fetch_nbi<Amo::kCompareSwap>(function, ctx, fetch, dest, pe, value, cond);
}
INLINE_TEMPLATE void atomic_fetch_inc_nbi(const char* function, shmem_ctx_t ctx, T* fetch, T* dest,
                                          int pe) {
  fetch_nbi<Amo::kAdd>(function, ctx, fetch, dest, pe, T{1});
}

DEPRECATED(fetch, atomic_fetch)
DEPRECATED(set, atomic_set)
DEPRECATED(swap, atomic_swap)
DEPRECATED(cswap, atomic_compare_swap)
DEPRECATED(inc, atomic_inc)
DEPRECATED(finc, atomic_fetch_inc)
DEPRECATED(add, atomic_add)
DEPRECATED(fadd, atomic_fetch_add)

}  // namespace
}  // namespace api
}  // namespace systole

SYSTOLE_ALL_AMO(SYSTOLE_DEFINE_WITH_CTX)
SYSTOLE_ALL_OLD_AMO(SYSTOLE_DEFINE)
