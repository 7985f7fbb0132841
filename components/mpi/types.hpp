// Systole's element types, operators and layouts as MPI's.
#pragma once

#include <array>
#include <climits>
#include <systole/mca/support/reduce.hpp>
#include <systole/mca/support/sched/layout.hpp>

#include "common.hpp"

namespace mpi {

class Reductions : Pinned {
 public:
  // Open MPI 4.1's vector sums of 8 and 16 bits saturate, and Systole's wrap. MPI has no
  // floating-point type of 16 bits.
  Reductions() {
    own_.fill(MPI_OP_NULL);
    define<SYSTOLE_INT8, SYSTOLE_SUM>();
    define<SYSTOLE_UINT8, SYSTOLE_SUM>();
    define<SYSTOLE_INT16, SYSTOLE_SUM>();
    define<SYSTOLE_UINT16, SYSTOLE_SUM>();
    define<SYSTOLE_HALF, SYSTOLE_SUM, SYSTOLE_PROD, SYSTOLE_MIN, SYSTOLE_MAX>();
    define<SYSTOLE_BFLOAT16, SYSTOLE_SUM, SYSTOLE_PROD, SYSTOLE_MIN, SYSTOLE_MAX>();
  }
  ~Reductions() {
    for (MPI_Op& op : own_) {
      if (op != MPI_OP_NULL) PMPI_Op_free(&op);
    }
  }

  // These two tables are in the order of Systole's enumerations.
  static MPI_Datatype type_of(systole_type_t type) {
    const std::array<MPI_Datatype, reduce::kTypes> types{
        MPI_INT8_T,      MPI_UINT8_T,         MPI_INT16_T,          MPI_UINT16_T, MPI_INT32_T,
        MPI_UINT32_T,    MPI_INT64_T,         MPI_UINT64_T,         MPI_FLOAT,    MPI_DOUBLE,
        MPI_LONG_DOUBLE, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_UINT16_T, MPI_UINT16_T};
    return types.at(type);
  }
  MPI_Op operator_of(systole_type_t type, systole_reduction_t reduction) const {
    if (MPI_Op own = own_.at(reduce::index_of(type, reduction)); own != MPI_OP_NULL) return own;
    return std::array<MPI_Op, reduce::kReductions>{MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,
                                                   MPI_BAND, MPI_BOR,  MPI_BXOR}
        .at(reduction);
  }

 private:
  template <systole_type_t kType, systole_reduction_t kReduction>
  static void combine(void* in, void* in_out, int* count, MPI_Datatype* /*type*/) {
    reduce::loop<std::tuple_element_t<kType, reduce::Types>, kReduction>(
        in_out, in, in_out, static_cast<size_t>(*count));
  }
  template <systole_type_t kType, systole_reduction_t... kReduction>
  void define() {
    (check(
         PMPI_Op_create(combine<kType, kReduction>, 1, &own_[reduce::index_of(kType, kReduction)]),
         "make an operator"),
     ...);
  }

  std::array<MPI_Op, reduce::kTypes * reduce::kReductions> own_{};
};

// A derived datatype. A request that uses one keeps it alive.
class Datatype : Pinned {
 public:
  // `count` of `inner`, each `pitch` bytes after the last.
  Datatype(size_t count, ptrdiff_t pitch, MPI_Datatype inner) {
    if (count <= INT_MAX) {
      const bool dense = inner == MPI_BYTE && pitch == 1;
      const auto n = static_cast<int>(count);
      made(dense ? PMPI_Type_contiguous(n, inner, &handle_)
                 : PMPI_Type_create_hvector(n, 1, pitch, inner, &handle_));
      return;
    }
    const Datatype piece(kPiece, pitch, inner);
    const Datatype whole(count / kPiece, pitch * static_cast<ptrdiff_t>(kPiece), piece.handle_);
    const Datatype rest(count % kPiece, pitch, inner);
    const std::array lengths = {1, 1};
    const std::array<MPI_Aint, 2> places = {
        0, static_cast<ptrdiff_t>(count / kPiece * kPiece) * pitch};
    const std::array parts = {whole.handle_, rest.handle_};
    made(PMPI_Type_create_struct(2, lengths.data(), places.data(), parts.data(), &handle_));
  }
  // Ready for use, and `offset` bytes into its buffer.
  explicit Datatype(const systole_layout_t& layout, MPI_Aint offset = 0)
      : Datatype(layout.bytes, 1, MPI_BYTE) {
    for (int loop = 0; loop < SYSTOLE_LAYOUT_LOOPS && layout.count[loop] != 1; ++loop) {
      Datatype outer(layout.count[loop], layout.pitch[loop], handle_);
      std::swap(handle_, outer.handle_);
    }
    if (MPI_Datatype inner = handle_; offset != 0) {
      made(PMPI_Type_create_hindexed_block(1, 1, &offset, inner, &handle_));
      PMPI_Type_free(&inner);
    }
    made(PMPI_Type_commit(&handle_));
  }
  ~Datatype() { PMPI_Type_free(&handle_); }

  MPI_Datatype handle() const { return handle_; }

 private:
  static void made(int code) { check(code, "make a datatype"); }

  MPI_Datatype handle_ = MPI_DATATYPE_NULL;
};

}  // namespace mpi
