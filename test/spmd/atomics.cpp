// Every atomic operation, by every route, on both kinds of symmetric memory; then under contention.
#define SYSTOLE_NO_GENERICS
#include <bit>
#include <type_traits>

#include "fixture.hpp"

namespace {

constexpr size_t kArea = 256;

enum class Effect { fetch, set, compare_swap, inc, add, bit_and, bit_or, bit_xor };

// Values travel as bit patterns, so that one check serves every type.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

struct Operands {
  uint64_t before, condition, value;
};

Operands operands(int variant, int pe, size_t size) {
  const uint64_t all = ~uint64_t{0} >> (64 - 8 * size);
  const uint64_t top = all ^ all >> 1;
  // Carries that cross the middle of a 64-bit word, or would leave a 32-bit one.
  const uint64_t before = variant == 0 ? 0xffffffff : mix(variant, pe) & all;
  // A comparison must look at both ends of the word.
  const uint64_t difference = variant == 2 ? top : variant == 3 ? 1 : 0;
  return {before, before ^ difference, mix(variant + 100, pe) & all};
}

uint64_t after(Effect effect, const Operands& o) {
  switch (effect) {
    case Effect::fetch: return o.before;
    case Effect::set: return o.value;
    case Effect::compare_swap: return o.before == o.condition ? o.value : o.before;
    case Effect::inc: return o.before + 1;
    case Effect::add: return o.before + o.value;
    case Effect::bit_and: return o.before & o.value;
    case Effect::bit_or: return o.before | o.value;
    case Effect::bit_xor: return o.before ^ o.value;
  }
  abort();
}

void store(Byte* cell, uint64_t bits, size_t size) {
  const auto narrow = static_cast<uint32_t>(bits);
  memcpy(cell, size == 4 ? static_cast<const void*>(&narrow) : &bits, size);
}

bool holds_between_guards(const Byte* cell, uint64_t bits, size_t size) {
  Byte wanted[24];
  memset(wanted, kGuard, sizeof wanted);
  store(wanted + size, bits, size);
  return memcmp(cell - size, wanted, 3 * size) == 0;
}

using Call = FunctionRef<void(const Route&, void* fetched, void* target, const Operands&)>;

void check_effect(const char* name, Effect effect, size_t size, bool fetches, bool has_context,
                  const Call& call) {
  for (const Route& route : routes()) {
    if (route.has_context() && !has_context) continue;
    for (const Memory& memory : symmetric_memories<kArea>()) {
      for (int variant = 0; variant < (effect == Effect::compare_swap ? 4 : 2); variant++) {
        const Operands mine = operands(variant, me(), size);
        const Operands theirs = operands(variant, right(), size);
        alignas(8) Byte fetched[24];
        memset(fetched, kGuard, sizeof fetched);
        memset(memory.base, kGuard, kArea);
        // A 32-bit word lies in each half of a 64-bit one in turn.
        Byte* cell = memory.base + (1 + variant) * size;
        store(cell, mine.before, size);

        shmem_sync_all();
        call(route, fetched + size, cell, theirs);
        route.quiet();
        shmem_sync_all();

        CHECK_THAT(holds_between_guards(cell, after(effect, mine), size), "%s, %s, %s, variant %d",
                   name, route.name, memory.name, variant);
        if (!fetches) continue;
        CHECK_THAT(holds_between_guards(fetched + size, theirs.before, size),
                   "%s, %s, %s, variant %d", name, route.name, memory.name, variant);
      }
    }
  }
}

// The signature tells whether the routine fetches, in which way, and how many operands it takes.
template <class R, class Target, class Second, class... Rest>
void check(Routine<R, Target*, Second, Rest...> routine, Effect effect) {
  using T = std::remove_const_t<Target>;
  constexpr bool kNonblocking = std::is_pointer_v<Second>;
  constexpr size_t kOperands = sizeof...(Rest) - (kNonblocking ? 1 : 0);
  const auto call = [&](const Route& route, void* fetched, void* target, const Operands& o) {
    const auto invoke = [&](auto... values) {
      if constexpr (kNonblocking) {
        routine(route, static_cast<T*>(fetched), static_cast<T*>(target), values...);
      } else if constexpr (std::is_void_v<R>) {
        routine(route, static_cast<T*>(target), values...);
      } else {
        *static_cast<T*>(fetched) = routine(route, static_cast<T*>(target), values...);
      }
    };
    [[maybe_unused]] const auto condition = std::bit_cast<T>(static_cast<Bits<T>>(o.condition));
    [[maybe_unused]] const auto value = std::bit_cast<T>(static_cast<Bits<T>>(o.value));
    if constexpr (kOperands == 0) invoke();
    if constexpr (kOperands == 1) invoke(value);
    if constexpr (kOperands == 2) invoke(condition, value);
  };
  check_effect(routine.name, effect, sizeof(T), kNonblocking || !std::is_void_v<R>,
               routine.with_context != nullptr, call);
}

template <class R, class... Parameters>
void check_deprecated(const char* name, R (*routine)(Parameters...), Effect effect) {
  check(Routine<R, Parameters...>{name, routine, nullptr}, effect);
}

#define CHECK_FETCHING(NAME, EFFECT)    \
  check(ROUTINE(NAME), Effect::EFFECT); \
  check(ROUTINE(NAME##_nbi), Effect::EFFECT);
#define CHECK_UPDATE(N, OP, EFFECT)               \
  check(ROUTINE(N##_atomic##OP), Effect::EFFECT); \
  CHECK_FETCHING(N##_atomic_fetch##OP, EFFECT)

#define CHECK_STANDARD(UNUSED, T, N)                    \
  CHECK_FETCHING(N##_atomic_compare_swap, compare_swap) \
  CHECK_UPDATE(N, _inc, inc)                            \
  CHECK_UPDATE(N, _add, add)
#define CHECK_EXTENDED(UNUSED, T, N)           \
  check(ROUTINE(N##_atomic_set), Effect::set); \
  CHECK_FETCHING(N##_atomic_fetch, fetch)      \
  CHECK_FETCHING(N##_atomic_swap, set)
#define CHECK_BITWISE(UNUSED, T, N) \
  CHECK_UPDATE(N, _and, bit_and)    \
  CHECK_UPDATE(N, _or, bit_or)      \
  CHECK_UPDATE(N, _xor, bit_xor)

#define CHECK_OLD(NAME, EFFECT) check_deprecated(#NAME, NAME, Effect::EFFECT);
#define CHECK_OLD_STANDARD(UNUSED, T, N)     \
  CHECK_OLD(shmem_##N##_cswap, compare_swap) \
  CHECK_OLD(shmem_##N##_inc, inc)            \
  CHECK_OLD(shmem_##N##_finc, inc)           \
  CHECK_OLD(shmem_##N##_add, add)            \
  CHECK_OLD(shmem_##N##_fadd, add)
#define CHECK_OLD_EXTENDED(UNUSED, T, N) \
  CHECK_OLD(shmem_##N##_fetch, fetch)    \
  CHECK_OLD(shmem_##N##_set, set)        \
  CHECK_OLD(shmem_##N##_swap, set)

template <class T>
struct Contended {
  T (*fetch_inc)(T*, int);
  void (*add)(T*, T, int);
  T (*compare_swap)(T*, T, T, int);
  T (*swap)(T*, T, int);
  T (*fetch_or)(T*, T, int);
  T (*fetch_and)(T*, T, int);
  T (*fetch_xor)(T*, T, int);
};

uint64_t sum_over_pes(uint64_t mine) {
  static uint64_t sum;
  sum = mine;
  shmem_sync_all();
  shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, &sum, &sum, 1);
  return sum;
}

// All PEs work on the last one's words, its own included, for long enough to overlap.
template <class T>
void check_contended(const Contended<T>& atomic, const Memory& memory) {
  const uint64_t rounds = race_rounds(20'000);
  const uint64_t total = rounds * n_pes();
  const int home = n_pes() - 1;
  const T my_bit = T{1} << me();
  struct Words {
    T tickets, mixed, swapped, bits;
  };
  auto* words = reinterpret_cast<Words*>(memory.base);
  *words = {};
  shmem_barrier_all();

  uint64_t tickets = 0;
  uint64_t swapped_out = 0;
  bool bits_right = true;
  for (uint64_t round = 0; round < rounds; round++) {
    tickets += mix(atomic.fetch_inc(&words->tickets, home));
    swapped_out += atomic.swap(&words->swapped, 1 + round * n_pes() + me(), home);
    // Different operations on one word are atomic with each other too.
    atomic.add(&words->mixed, 2, home);
    for (T guess = 0, seen = 0;; guess = seen) {
      seen = atomic.compare_swap(&words->mixed, guess, guess + 1, home);
      if (seen == guess) break;
    }
    // Only this PE changes its bit, unless another writes back a stale word.
    bits_right &= (atomic.fetch_or(&words->bits, my_bit, home) & my_bit) == 0;
    bits_right &= (atomic.fetch_and(&words->bits, ~my_bit, home) & my_bit) != 0;
    bits_right &= (atomic.fetch_xor(&words->bits, my_bit, home) & my_bit) == 0;
    bits_right &= (atomic.fetch_xor(&words->bits, my_bit, home) & my_bit) != 0;
  }
  shmem_barrier_all();

  Words end{};
  shmem_getmem(&end, words, sizeof end, home);
  uint64_t each_ticket_once = 0;
  for (uint64_t ticket = 0; ticket < total; ticket++) each_ticket_once += mix(ticket);
  CHECK_THAT(sum_over_pes(tickets) == each_ticket_once, "%s", memory.name);
  CHECK_THAT(sum_over_pes(swapped_out) + end.swapped == total * (total + 1) / 2, "%s", memory.name);
  CHECK_THAT(end.tickets == total && end.mixed == 3 * total, "%s", memory.name);
  CHECK_THAT(bits_right && end.bits == 0, "%s", memory.name);
}

#define CHECK_CONTENDED(T, N)                                                                 \
  check_contended<T>(                                                                         \
      {shmem_##N##_atomic_fetch_inc, shmem_##N##_atomic_add, shmem_##N##_atomic_compare_swap, \
       shmem_##N##_atomic_swap, shmem_##N##_atomic_fetch_or, shmem_##N##_atomic_fetch_and,    \
       shmem_##N##_atomic_fetch_xor},                                                         \
      memory);

}  // namespace

int main() {
  shmem_init();
  SYSTOLE_TYPES_AMO(CHECK_STANDARD, )
  SYSTOLE_TYPES_EXTENDED(CHECK_EXTENDED, )
  SYSTOLE_TYPES_BITWISE(CHECK_BITWISE, )
  SYSTOLE_TYPES_AMO(CHECK_OLD_STANDARD, )
  SYSTOLE_TYPES_EXTENDED(CHECK_OLD_EXTENDED, )
  for (const Memory& memory : symmetric_memories<kArea>()) {
    CHECK_CONTENDED(uint32_t, uint32)
    CHECK_CONTENDED(uint64_t, uint64)
  }
  shmem_finalize();
  return checks_done();
}
