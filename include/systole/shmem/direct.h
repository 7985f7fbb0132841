/* The direct path: where a peer's copy of a symmetric address is mapped in this process. Programs
 * that were compiled with inline.h read these structures, so their layout is binary interface. */
#ifndef SYSTOLE_SHMEM_DIRECT_H
#define SYSTOLE_SHMEM_DIRECT_H

#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The heap or the static data. */
typedef struct systole_direct_segment {
  uintptr_t base;
  size_t starts;      /* an element of up to 16 bytes fits at any offset below this */
  char* const* views; /* by PE; null where the library has to see the call */
} systole_direct_segment_t;

/* All zero while the library has to see every call. */
typedef struct systole_direct {
  size_t n_pes;
  systole_direct_segment_t heap;
  systole_direct_segment_t globals;
} systole_direct_t;

/* How a context starts. Its rank r below `size` is PE start + r * stride. The size is 0 where that
 * does not hold, as in a destroyed context. */
typedef struct systole_direct_context {
  unsigned size;
  int start;
  int stride;
} systole_direct_context_t;

/* Smaller handles are predefined, or wrong. */
#define SYSTOLE_FIRST_OBJECT_HANDLE 4096U

extern __attribute__((visibility("default"))) systole_direct_t systole_direct_rma,
    systole_direct_atomic;

#ifdef __cplusplus
}
#endif

#endif
