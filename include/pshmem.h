/* The profiling interface: every routine again, with a p before its name. A tool defines
 * shmem_long_put and calls pshmem_long_put. No routine of the library calls another by either name.
 */
#ifndef SYSTOLE_PSHMEM_H
#define SYSTOLE_PSHMEM_H

/* A tool may make the names aliases or weak, which an inline definition would prevent. */
#ifndef SYSTOLE_NO_INLINE
#define SYSTOLE_NO_INLINE
#endif

#include <shmem.h>

#define SYSTOLE_NAME(name) p##name
#include <systole/shmem/routines.h>

#endif
