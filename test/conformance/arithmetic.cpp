#include "test/conformance/arithmetic.hpp"

#include <complex>
#include <cstring>

namespace systole::check {
namespace {

template <class Visit>
void with_type(systole_type_t type, const Visit& visit) {
  int number = 0;
  const auto each = [&](auto... zero) { ((number++ == type ? visit(zero) : void()), ...); };
  each(int8_t{}, uint8_t{}, int16_t{}, uint16_t{}, int32_t{}, uint32_t{}, int64_t{}, uint64_t{},
       0.0F, 0.0, 0.0L, std::complex<float>(), std::complex<double>());
}

template <class T>
T element(const void* array, size_t index) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(array) + index * sizeof(T),
              sizeof(T));
  return value;
}

template <class T>
T reduced(systole_reduction_t reduction, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    if (reduction == SYSTOLE_AND) return a & b;
    if (reduction == SYSTOLE_OR) return a | b;
    if (reduction == SYSTOLE_XOR) return a ^ b;
  }
  if constexpr (std::is_arithmetic_v<T>) {
    if (reduction == SYSTOLE_MIN) return std::min(a, b);
    if (reduction == SYSTOLE_MAX) return std::max(a, b);
  }
  return static_cast<T>(reduction == SYSTOLE_SUM ? a + b : a * b);
}

}  // namespace

std::vector<Arithmetic> Arithmetic::all() {
  std::vector<Arithmetic> found;
  for (int type = SYSTOLE_INT8; type <= SYSTOLE_COMPLEX_DOUBLE; ++type) {
    for (int reduction = SYSTOLE_SUM; reduction <= SYSTOLE_XOR; ++reduction) {
      if (systole_reduction_valid(reduction, type) == 0) continue;
      found.push_back(
          {static_cast<systole_type_t>(type), static_cast<systole_reduction_t>(reduction)});
    }
  }
  return found;
}

std::string Arithmetic::name() const {
  constexpr std::array kOperators = {"sum", "prod", "min", "max", "and", "or", "xor"};
  constexpr std::array kTypes = {
      "int8",   "uint8", "int16",  "uint16",      "int32",         "uint32",        "int64",
      "uint64", "float", "double", "long double", "complex float", "complex double"};
  return cat(kOperators.at(reduction), " of ", kTypes.at(type));
}

Bytes Arithmetic::operands(size_t count, int rank) const {
  Bytes data(count * size());
  with_type(type, [&]<class T>(T) {
    for (size_t i = 0; i < count; ++i) {
      // From -2 to 4, which tells signed from unsigned. No product of them overflows an int8.
      const int number = rank < 3 ? static_cast<int>((i * (rank + 2) + i / 7 + rank) % 7) - 2 : 1;
      auto value = static_cast<T>(number);
      if constexpr (!std::is_arithmetic_v<T>) value.imag(i % 2 == 0 ? 0 : 1);
      std::memcpy(&data[i * sizeof value], &value, sizeof value);
    }
  });
  return data;
}

Bytes Arithmetic::combine(const Bytes& left, const Bytes& right) const {
  Bytes result(left.size());
  with_type(type, [&]<class T>(T) {
    for (size_t i = 0; i < left.size() / sizeof(T); ++i) {
      // An int would overflow in the product of two uint16.
      using Wide = std::conditional_t<std::is_same_v<T, uint16_t>, unsigned, T>;
      const auto value = static_cast<T>(
          reduced<Wide>(reduction, element<T>(left.data(), i), element<T>(right.data(), i)));
      std::memcpy(&result[i * sizeof value], &value, sizeof value);
    }
  });
  return result;
}

void Arithmetic::require(const Trial& trial, const void* found, const Bytes& wanted,
                         const std::string& what) const {
  const size_t count = wanted.size() / size();
  size_t i = 0;
  with_type(type, [&]<class T>(T) {
    while (i < count && element<T>(found, i) == element<T>(wanted.data(), i)) ++i;
  });
  trial.require(i == count, what, ": element ", i, " of ", count, " is wrong in a ", name());
}

void Arithmetic::require_identity(const Trial& trial, const void* found, size_t count,
                                  const std::string& what) const {
  const auto* first = static_cast<const uint8_t*>(found);
  const Bytes probe = operands(count, 0);
  require(trial, combine({first, first + probe.size()}, probe).data(), probe,
          what + ", which should be the identity");
}

}  // namespace systole::check
