// Element-wise reductions, in the widest vectors that this CPU has.
#pragma once

#include <systole/mca/support/reduce.hpp>

namespace basic {

using systole::support::reduce::fill_with_identity;
using systole::support::reduce::Kernel;

[[gnu::visibility("hidden")]] extern const Kernel* const kernels;

// The operator has to be valid on the type. Every CPU's kernel gives the same bits.
inline Kernel kernel_for(systole_type_t type, systole_reduction_t reduction) {
  return kernels[systole::support::reduce::index_of(type, reduction)];
}

}  // namespace basic
