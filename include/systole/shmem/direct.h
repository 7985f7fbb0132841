/* The direct path: where a peer's copy of a symmetric address is mapped in this process. Programs
 * that were compiled with inline.h read these structures, so their layout is binary interface. */
#ifndef SYSTOLE_SHMEM_DIRECT_H
#define SYSTOLE_SHMEM_DIRECT_H

#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A PE with this number or a higher one takes a call. */
#define SYSTOLE_DIRECT_PES 65535U

/* The heap or the static data. */
typedef struct systole_direct_segment {
  uintptr_t base;
  /* An element of up to 16 bytes fits at any offset below this. It is 0 while the library has to
   * see every call. */
  size_t starts;
} systole_direct_segment_t;

typedef struct systole_direct {
  systole_direct_segment_t heap;
  systole_direct_segment_t globals;
  /* By PE; null where the library has to see the call, and always in the last. */
  struct {
    char* heap;
    char* globals;
  } views[SYSTOLE_DIRECT_PES + 1];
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

/* Constant, so that a loop over one PE's memory finds its views once. */
extern __attribute__((visibility("default"))) systole_direct_t* const systole_direct_rma;
extern __attribute__((visibility("default"))) systole_direct_t* const systole_direct_atomic;

#ifdef __cplusplus
}
#endif

#endif
