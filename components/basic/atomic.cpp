// atomic/basic: the CPU's atomic instructions, for jobs in which every PE's memory is mapped.
// The runtime inlines the same instructions when this module wins; these serve wrappers.
#include <systole/mca/atomic.h>

#include "common.hpp"

namespace basic {
namespace {

// Acquire and release, as programs build their own locks and flags from these.
constexpr auto kOrder = std::memory_order_acq_rel;

template <class Operation>
uint64_t on_word(systole_mca_remote_t place, size_t size, const Operation& operation) {
  char* word = PeerMemory(place.pe).at({place.segment, place.offset});
  return size == 4 ? operation(std::atomic_ref(*reinterpret_cast<uint32_t*>(word)))
                   : operation(std::atomic_ref(*reinterpret_cast<uint64_t*>(word)));
}

template <class Word>
auto narrowed(const Word& /*word*/, uint64_t value) {
  return static_cast<typename Word::value_type>(value);
}

#define FETCHING(NAME, METHOD)                                                                 \
  uint64_t NAME(systole_mca_ctx_t*, systole_mca_remote_t place, uint64_t value, size_t size) { \
    return on_word(place, size,                                                                \
                   [&](auto word) { return word.METHOD(narrowed(word, value), kOrder); });     \
  }

FETCHING(swap, exchange)
FETCHING(add, fetch_add)
FETCHING(bit_and, fetch_and)
FETCHING(bit_or, fetch_or)
FETCHING(bit_xor, fetch_xor)

uint64_t fetch(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t place, size_t size) {
  return on_word(place, size, [](auto word) { return word.load(std::memory_order_acquire); });
}

uint64_t cswap(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t place, uint64_t expected,
               uint64_t value, size_t size) {
  return on_word(place, size, [&](auto word) {
    auto old = narrowed(word, expected);
    word.compare_exchange_strong(old, narrowed(word, value), kOrder);
    return old;
  });
}

template <systole_atomic_fetching_t kFetching>
void plain(systole_mca_ctx_t* ctx, systole_mca_remote_t place, uint64_t value, size_t size) {
  kFetching(ctx, place, value, size);
}

constexpr systole_atomic_module_t kModule = {
    .base = {.version = SYSTOLE_ATOMIC_VERSION,
             .flags = SYSTOLE_MCA_DIRECT | SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_CONCURRENT,
             .reaches = [](int pe) { return PeerMemory(pe).is_mapped() ? 1 : 0; }},
    .fetch = fetch,
    .cswap = cswap,
    .swap = swap,
    .fadd = add,
    .fetch_and = bit_and,
    .fetch_or = bit_or,
    .fetch_xor = bit_xor,
    .set = plain<swap>,
    .add = plain<add>,
    .bit_and = plain<bit_and>,
    .bit_or = plain<bit_or>,
    .bit_xor = plain<bit_xor>};

}  // namespace

BASIC_COMPONENT(atomic) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                           .help = "The CPU's atomic instructions, when all PEs are on one host",
                           .priority = kPriority,
                           .init = keep_services,
                           .query = [](int*, const char**) { return &kModule.base; }};

}  // namespace basic
