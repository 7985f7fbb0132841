// Element-wise reductions, in the widest vectors that this CPU has.
#pragma once

#include <systole/types.h>

namespace basic {

// dest[i] = left[i] OP right[i]. dest may be left or right, and otherwise overlaps neither.
using Kernel = void (*)(void* dest, const void* left, const void* right, size_t count);

constexpr size_t kReductions = SYSTOLE_XOR + 1;
[[gnu::visibility("hidden")]] extern const Kernel* const kernels;  // by type, then operator

// The operator has to be valid on the type. Every CPU's kernel gives the same bits.
inline Kernel kernel_for(systole_type_t type, systole_reduction_t reduction) {
  return kernels[static_cast<size_t>(type) * kReductions + static_cast<size_t>(reduction)];
}

void fill_with_identity(void* dest, size_t count, systole_type_t type,
                        systole_reduction_t reduction);

}  // namespace basic
