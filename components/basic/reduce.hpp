// Element-wise reductions, in the widest vectors that this CPU has.
#pragma once

#include <systole/types.h>

namespace basic {

// dest[i] = left[i] OP right[i]. dest may be left or right, and otherwise overlaps neither.
using Kernel = void (*)(void* dest, const void* left, const void* right, size_t count);

// The operator has to be valid on the type. Every CPU's kernel gives the same bits.
Kernel kernel_for(systole_type_t type, systole_reduction_t reduction);

void fill_with_identity(void* dest, size_t count, systole_type_t type,
                        systole_reduction_t reduction);

}  // namespace basic
