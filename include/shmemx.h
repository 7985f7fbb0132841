/* Where the specification puts extensions. Systole has no shmemx_ routine; its own interfaces are
 * in systole/coll.h and systole/channel.h. */
#ifndef SYSTOLE_SHMEMX_H
#define SYSTOLE_SHMEMX_H

#include <shmem.h>

/* A hint for shmem_malloc_with_hints: the block lies in the memory of the PE's device. Puts, gets,
 * atomics and collectives take it; the CPU cannot touch it. See systole/device.h. It is ignored
 * beside bits that the specification does not define. */
#define SHMEMX_MALLOC_DEVICE (1L << 16)

#endif
