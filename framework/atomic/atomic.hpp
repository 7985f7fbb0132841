// The atomic framework: one set of modules serves the whole job, because a network card's atomics
// are not atomic with a CPU's.
#pragma once

#include <systole/mca/atomic.h>

#include <array>

#include "framework/base/framework.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_atomic_module_t, name)
inline constexpr std::array kAtomicNeeds = {NEEDS(fetch),    NEEDS(cswap),     NEEDS(swap),
                                            NEEDS(fadd),     NEEDS(fetch_and), NEEDS(fetch_or),
                                            NEEDS(fetch_xor)};
#undef NEEDS

inline constexpr Framework kAtomic = {
    .name = "atomic",
    .help = "atomic operations on 32 and 64 bits",
    .version = SYSTOLE_ATOMIC_VERSION,
    .choice = Choice::kPerJob,
    .first_operation = kAfterOrdering,
    .required = kAtomicNeeds,
    .first_unmerged = offsetof(systole_atomic_module_t, fetch_nbi)};

// In the order of systole_atomic_op_t.
enum class Amo { kFetch, kCompareSwap, kSwap, kAdd, kAnd, kOr, kXor };
enum class Result : bool { kUnused, kFetched };

// The fetching form of an operation stands in for a plain one that the module lacks.
inline uint64_t call_atomic(const systole_atomic_module_t& module, systole_mca_ctx_t* ctx, Amo op,
                            Result result, systole_mca_remote_t word, size_t size, uint64_t value,
                            uint64_t expected = 0) {
  const auto call = [&](systole_atomic_fetching_t fetching, systole_atomic_update_t plain) {
    if (result == Result::kFetched || plain == nullptr) return fetching(ctx, word, value, size);
    plain(ctx, word, value, size);
    return uint64_t{0};
  };
  switch (op) {
    case Amo::kFetch: return module.fetch(ctx, word, size);
    case Amo::kCompareSwap: return module.cswap(ctx, word, expected, value, size);
    case Amo::kSwap: return call(module.swap, module.set);
    case Amo::kAdd: return call(module.fadd, module.add);
    case Amo::kAnd: return call(module.fetch_and, module.bit_and);
    case Amo::kOr: return call(module.fetch_or, module.bit_or);
    case Amo::kXor: return call(module.fetch_xor, module.bit_xor);
  }
  __builtin_unreachable();
}

// The signal of a put whose rma module does not deliver it.
inline void send_signal(const systole_atomic_module_t& module, systole_mca_ctx_t* ctx,
                        const systole_rma_signal_t& signal) {
  call_atomic(module, ctx, signal.add != 0 ? Amo::kAdd : Amo::kSwap, Result::kUnused, signal.word,
              sizeof signal.value, signal.value);
}

}  // namespace systole
