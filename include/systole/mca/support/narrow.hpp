// The floating-point types of 16 bits. Arithmetic is done in float, and rounded to nearest even.
#pragma once

#include <cstdint>
#include <cstring>
#include <systole/mca/support/anywhere.hpp>
#include <type_traits>

namespace systole::support {

template <class To, class From>
SYSTOLE_ANYWHERE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// IEEE 754's binary16.
struct Half {
  Half() = default;
  SYSTOLE_ANYWHERE explicit Half(float value) {
    const auto all = same_bits<uint32_t>(value);
    const uint32_t size = all & 0x7fffffffU;
    uint32_t rest = (size - 0x38000000U + 0xfffU + (size >> 13U & 1U)) >> 13U;
    // Adding a half leaves a subnormal's bits at the end of the float, rounded.
    if (size < 0x38800000U) rest = same_bits<uint32_t>(same_bits<float>(size) + 0.5F) - 0x3f000000U;
    if (size >= 0x47800000U) rest = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
    bits = static_cast<uint16_t>((all >> 16U & 0x8000U) | rest);
  }
  SYSTOLE_ANYWHERE operator float() const {
    const uint32_t rest = bits & 0x7fffU;
    const float size =
        rest < 0x400U
            ? static_cast<float>(rest) * 0x1p-24F
            : same_bits<float>((rest << 13U) + (rest < 0x7c00U ? 0x38000000U : 0x70000000U));
    return bits == rest ? size : -size;
  }

  uint16_t bits;
};

// The upper half of a float.
struct Bfloat16 {
  Bfloat16() = default;
  SYSTOLE_ANYWHERE explicit Bfloat16(float value) {
    const auto all = same_bits<uint32_t>(value);
    const bool is_nan = (all & 0x7fffffffU) > 0x7f800000U;
    bits = static_cast<uint16_t>(is_nan ? 0x7fc0U : (all + 0x7fffU + (all >> 16U & 1U)) >> 16U);
  }
  SYSTOLE_ANYWHERE operator float() const { return same_bits<float>(uint32_t{bits} << 16U); }

  uint16_t bits;
};

template <class T>
constexpr bool kIsNarrow = std::is_same_v<T, Half> || std::is_same_v<T, Bfloat16>;

}  // namespace systole::support
