// Systole's element types and operators as MPI's.
#pragma once

#include "common.hpp"

namespace mpi {

class Reductions {
 public:
  Reductions();
  ~Reductions();
  Reductions(const Reductions&) = delete;
  Reductions& operator=(const Reductions&) = delete;

  static MPI_Datatype type_of(systole_type_t type);
  MPI_Op operator_of(systole_type_t type, systole_reduction_t reduction) const;

  static void fill_with_identity(void* dest, size_t count, systole_type_t type,
                                 systole_reduction_t reduction);

 private:
  MPI_Op sum8_ = MPI_OP_NULL;
  MPI_Op sum16_ = MPI_OP_NULL;
};

}  // namespace mpi
