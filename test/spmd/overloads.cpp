// The type-generic routines as C++ overloads, and std::complex in place of C's complex types.
#include <complex>

#include "generic_checks.h"

namespace {

// The three PEs give 1 + i, 2 + i and 3 + i.
template <class Real>
void check_std_complex() {
  using Complex = std::complex<Real>;
  static Complex source[1], dest[1], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
  static long sync_array[SHMEM_REDUCE_SYNC_SIZE];
  const Complex sums[] = {{0, 0}, {1, 1}, {3, 2}, {6, 3}};
  const Complex product{0, 10};
  source[0] = {static_cast<Real>(1 + me), 1};
  GIVES(0, sums[3], shmem_sum_reduce, 1)
  GIVES(0, product, shmem_prod_reduce, 1)
  GIVES(0, sums[me + 1], shmem_sum_inscan, 1)
  GIVES(0, sums[me], shmem_sum_exscan, 1)

  // The typed names take it too.
  shmem_sync_all();
  if constexpr (sizeof(Real) == sizeof(float)) {
    shmem_complexf_prod_to_all(dest, source, 1, 0, 0, n, work, sync_array);
    CHECK(dest[0] == product);
    GIVES(0, sums[3], shmem_complexf_sum_reduce, 1)
  } else {
    shmem_complexd_sum_to_all(dest, source, 1, 0, 0, n, work, sync_array);
    CHECK(dest[0] == sums[3]);
    GIVES(0, product, shmem_complexd_prod_reduce, 1)
  }
}

}  // namespace

int main() {
  shmem_init();
  check_generics();
  check_std_complex<float>();
  check_std_complex<double>();
  shmem_finalize();
  return checks_done();
}
