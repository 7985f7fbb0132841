// Element-wise reductions and their identities, as Systole defines them: integers wrap, and the
// left operand wins a minimum or maximum that has no order.
#pragma once

#include <systole/types.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <systole/mca/support/narrow.hpp>
#include <tuple>
#include <type_traits>
#include <utility>

namespace systole::support::reduce {

// dest[i] = left[i] OP right[i]. dest may be left or right, and otherwise overlaps neither.
using Kernel = void (*)(void* dest, const void* left, const void* right, size_t count);

__extension__ using ComplexFloat = float _Complex;
__extension__ using ComplexDouble = double _Complex;

// In the order of systole_type_t.
using Types = std::tuple<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t,
                         float, double, long double, ComplexFloat, ComplexDouble, Half, Bfloat16>;
constexpr size_t kTypes = std::tuple_size_v<Types>;
constexpr size_t kReductions = SYSTOLE_XOR + 1;

template <class T>
constexpr bool is_defined(size_t reduction) {
  return reduction <= SYSTOLE_PROD ||
         (reduction <= SYSTOLE_MAX ? std::is_arithmetic_v<T> || kIsNarrow<T>
                                   : std::is_integral_v<T>);
}

// Integers wrap, which is defined only for unsigned ones at least as wide as int.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<decltype(value + 0)>>(
        static_cast<std::make_unsigned_t<T>>(value));
  } else {
    return value;
  }
}

template <class T, size_t kReduction>
[[gnu::always_inline]] inline T apply(T a, T b) {
  if constexpr (kReduction == SYSTOLE_SUM) return static_cast<T>(wrapping(a) + wrapping(b));
  if constexpr (kReduction == SYSTOLE_PROD) return static_cast<T>(wrapping(a) * wrapping(b));
  if constexpr (kReduction == SYSTOLE_MIN) return b < a ? b : a;
  if constexpr (kReduction == SYSTOLE_MAX) return a < b ? b : a;
  if constexpr (kReduction == SYSTOLE_AND) return static_cast<T>(a & b);
  if constexpr (kReduction == SYSTOLE_OR) return static_cast<T>(a | b);
  if constexpr (kReduction == SYSTOLE_XOR) return static_cast<T>(a ^ b);
}

template <class T, size_t kReduction>
[[gnu::always_inline]] inline void loop(void* dest, const void* left, const void* right,
                                        size_t count) {
  auto* result = static_cast<T*>(dest);
  const auto* a = static_cast<const T*>(left);
  const auto* b = static_cast<const T*>(right);
  // Each element stands alone, also in place, which the compiler cannot know.
#ifdef SYSTOLE_OPENMP_SIMD  // define it if you compile with -fopenmp-simd
#pragma omp simd
#endif
  for (size_t i = 0; i < count; ++i) result[i] = apply<T, kReduction>(a[i], b[i]);
}

// An instruction set, for which `run` compiles the loop. This one is the compiler's own.
struct Baseline {
  template <class T, size_t kReduction>
  static void run(void* dest, const void* left, const void* right, size_t count) {
    loop<T, kReduction>(dest, left, right, count);
  }
};

// Null where the operator is not valid on the type.
using Table = std::array<Kernel, kTypes * kReductions>;

constexpr size_t index_of(systole_type_t type, systole_reduction_t reduction) {
  return static_cast<size_t>(type) * kReductions + static_cast<size_t>(reduction);
}

template <class Set, size_t kIndex>
constexpr Kernel entry() {
  using T = std::tuple_element_t<kIndex / kReductions, Types>;
  constexpr size_t kReduction = kIndex % kReductions;
  if constexpr (!is_defined<T>(kReduction)) {
    return nullptr;
  } else if constexpr (!std::is_arithmetic_v<T> && kReduction == SYSTOLE_PROD) {
    // Wider sets would fuse its multiplies and adds, and round differently.
    return Baseline::run<T, kReduction>;
  } else {
    return Set::template run<T, kReduction>;
  }
}

template <class Set>
constexpr Table kTable = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return Table{entry<Set, kIndex>()...};
}(std::make_index_sequence<kTypes * kReductions>());

template <class T>
T identity(systole_reduction_t reduction) {
  if constexpr (kIsNarrow<T>) {
    return T(identity<float>(reduction));
  } else if constexpr (std::is_arithmetic_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (reduction == SYSTOLE_MIN) return Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (reduction == SYSTOLE_MAX)
      return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  }
  return static_cast<T>(reduction == SYSTOLE_AND ? -1 : reduction == SYSTOLE_PROD ? 1 : 0);
}

inline void fill_with_identity(void* dest, size_t count, systole_type_t type,
                               systole_reduction_t reduction) {
  int index = 0;
  std::apply(
      [&]<class... T>(T...) {
        ((index++ == type ? void(std::fill_n(static_cast<T*>(dest), count, identity<T>(reduction)))
                          : void()),
         ...);
      },
      Types());
}

}  // namespace systole::support::reduce
