#include "reductions.hpp"

#include <algorithm>
#include <complex>
#include <limits>

namespace mpi {
namespace {

// Calls `visit` with a value of the type and with MPI's name for it.
template <class Visit>
auto with_type(systole_type_t type, const Visit& visit) {
  switch (type) {
    case SYSTOLE_INT8: return visit(int8_t{}, MPI_INT8_T);
    case SYSTOLE_UINT8: return visit(uint8_t{}, MPI_UINT8_T);
    case SYSTOLE_INT16: return visit(int16_t{}, MPI_INT16_T);
    case SYSTOLE_UINT16: return visit(uint16_t{}, MPI_UINT16_T);
    case SYSTOLE_INT32: return visit(int32_t{}, MPI_INT32_T);
    case SYSTOLE_UINT32: return visit(uint32_t{}, MPI_UINT32_T);
    case SYSTOLE_INT64: return visit(int64_t{}, MPI_INT64_T);
    case SYSTOLE_UINT64: return visit(uint64_t{}, MPI_UINT64_T);
    case SYSTOLE_FLOAT: return visit(0.0F, MPI_FLOAT);
    case SYSTOLE_DOUBLE: return visit(0.0, MPI_DOUBLE);
    case SYSTOLE_LONG_DOUBLE: return visit(0.0L, MPI_LONG_DOUBLE);
    case SYSTOLE_COMPLEX_FLOAT: return visit(std::complex<float>(), MPI_C_FLOAT_COMPLEX);
    default: return visit(std::complex<double>(), MPI_C_DOUBLE_COMPLEX);
  }
}

// Open MPI 4.1's vector sums of 8 and 16 bits saturate, and Systole's wrap.
template <class Unsigned>
void wrapping_sum(void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
  const auto* from = static_cast<const Unsigned*>(in);
  auto* to = static_cast<Unsigned*>(in_out);
  const int elements = *count;
#pragma omp simd
  for (int i = 0; i < elements; ++i) to[i] = static_cast<Unsigned>(to[i] + from[i]);
}

template <class T>
T identity(systole_reduction_t reduction) {
  if constexpr (std::is_arithmetic_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (reduction == SYSTOLE_MIN) return Limits::has_infinity ? Limits::infinity() : Limits::max();
    if (reduction == SYSTOLE_MAX) {
      return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
    }
    if (reduction == SYSTOLE_AND) return static_cast<T>(-1);
  }
  return reduction == SYSTOLE_PROD ? T{1} : T{0};
}

}  // namespace

Reductions::Reductions() {
  check(PMPI_Op_create(wrapping_sum<uint8_t>, 1, &sum8_), "make an operator");
  check(PMPI_Op_create(wrapping_sum<uint16_t>, 1, &sum16_), "make an operator");
}

Reductions::~Reductions() {
  PMPI_Op_free(&sum8_);
  PMPI_Op_free(&sum16_);
}

MPI_Datatype Reductions::type_of(systole_type_t type) {
  return with_type(type, [](auto /*value*/, MPI_Datatype name) { return name; });
}

MPI_Op Reductions::operator_of(systole_type_t type, systole_reduction_t reduction) const {
  const size_t size = systole_type_size(type);
  switch (reduction) {
    case SYSTOLE_SUM: return size == 1 ? sum8_ : size == 2 ? sum16_ : MPI_SUM;
    case SYSTOLE_PROD: return MPI_PROD;
    case SYSTOLE_MIN: return MPI_MIN;
    case SYSTOLE_MAX: return MPI_MAX;
    case SYSTOLE_AND: return MPI_BAND;
    case SYSTOLE_OR: return MPI_BOR;
    default: return MPI_BXOR;
  }
}

void Reductions::fill_with_identity(void* dest, size_t count, systole_type_t type,
                                    systole_reduction_t reduction) {
  with_type(type, [&]<class T>(T /*value*/, MPI_Datatype /*name*/) {
    std::fill_n(static_cast<T*>(dest), count, identity<T>(reduction));
  });
}

}  // namespace mpi
