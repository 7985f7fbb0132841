/* OpenSHMEM 1.6. The routines are listed in systole/shmem/routines.h and systole/shmem/tables.h. */
#ifndef SYSTOLE_SHMEM_H
#define SYSTOLE_SHMEM_H

#include <systole/shmem/routines.h>

/* In code for a fixed address, Clang cannot tell whether a profiler has replaced a routine. */
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && !defined(SYSTOLE_NO_INLINE) && \
    !defined(__CUDACC__) && !defined(__NVCOMPILER) && !defined(__INTEL_COMPILER) &&        \
    (!defined(__clang__) || defined(__PIC__))
#include <systole/shmem/inline.h>
#endif

#if defined(SYSTOLE_NO_GENERICS)
/* Only the named routines, which is quicker to compile. */
#elif defined(__cplusplus)
#include <systole/shmem/overloads.hpp>
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
#include <systole/shmem/generic.h>
#endif

#endif
