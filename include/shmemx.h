/* Where the specification puts extensions. Systole has no shmemx_ routine; its own interfaces are
 * in systole/coll.h and systole/channel.h. */
#ifndef SYSTOLE_SHMEMX_H
#define SYSTOLE_SHMEMX_H

#include <shmem.h>

#endif
