// Every atomic routine.
#include "runtime/shmem/define.hpp"

#include "runtime/debug/observer.hpp"
#include "runtime/debug/strict.hpp"
#include "runtime/shmem/atomic.hpp"
#include "runtime/shmem/transfer.hpp"

namespace systole {

uint64_t checked_atomic(const char* function, shmem_ctx_t ctx, Amo op, Result result,
                        const void* address, uint64_t value, uint64_t expected, size_t size,
                        int pe) {
  const Access access(function, ctx, pe);
  const bool reads = op == Amo::kFetch;
  const auto word = access.at_peer(check_word(function, reads ? "source" : "dest", address, size,
                                              reads ? Use::kRead : Use::kWrite, Heaps::kAll));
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

template <class T>
[[gnu::noinline]] void store_fetched(const char* function, shmem_ctx_t ctx, T* fetch, T old) {
  check_not_null(function, "fetch", fetch);
  Runtime& runtime = running(function);
  if (runtime.strict() && !runtime.devices().holds(fetch)) {
    runtime.strict()->at_quiet(&runtime.contexts().get(function, ctx).view, -1,
                               [=] { *fetch = old; });
  } else {
    copy_from_host(function, fetch, &old, sizeof old);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define INLINE_TEMPLATE \
  template <class T>    \
  [[gnu::always_inline]] inline

// The nonblocking form of a fetching routine. Its result is there on return, except under
// base_strict.
#define NBI(NAME)                                                                                  \
  INLINE_TEMPLATE void NAME##_nbi(const char* function, shmem_ctx_t ctx, T* fetch, auto... rest) { \
    const T old = NAME<T>(function, ctx, rest...);                                                 \
    if (process.rma.is_host(fetch)) [[likely]] {                                                   \
      *fetch = old;                                                                                \
    } else {                                                                                       \
      store_fetched(function, ctx, fetch, old);                                                    \
    }                                                                                              \
  }

#define UPDATE(PLAIN, FETCHING, OP)                                                             \
  INLINE_TEMPLATE void PLAIN(const char* function, shmem_ctx_t ctx, T* dest, T value, int pe) { \
    atomic<OP, Result::kUnused>(function, ctx, dest, pe, value);                                \
  }                                                                                             \
  INLINE_TEMPLATE T FETCHING(const char* function, shmem_ctx_t ctx, T* dest, T value, int pe) { \
    return atomic<OP, Result::kFetched>(function, ctx, dest, pe, value);                        \
  }                                                                                             \
  NBI(FETCHING)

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
NBI(atomic_fetch)
NBI(atomic_compare_swap)
NBI(atomic_fetch_inc)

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
