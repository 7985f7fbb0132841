/* Extensions of OpenSHMEM, for devices. Systole's other interfaces are in systole/. */
#ifndef SYSTOLE_SHMEMX_H
#define SYSTOLE_SHMEMX_H

#include <shmem.h>
#include <systole/device.h>

/* A hint for shmem_malloc_with_hints: the block lies in the memory of the PE's device. Puts, gets,
 * atomics and collectives take it; the CPU cannot touch it. See systole/device.h. It is ignored
 * beside bits that the specification does not define. */
#define SHMEMX_MALLOC_DEVICE (1L << 16)

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Each does what its namesake does, after the stream's earlier work and before its later work. The
 * stream belongs to the PE's device.
 *
 * The call returns at once, and a CUDA graph can capture it, if the symmetric arguments are in the
 * device heap and the PEs can map each other's. Otherwise, as between hosts, it waits for the
 * stream and then for the operation. */
void shmemx_putmem_on_stream(void* dest, const void* source, size_t nelems, int pe,
                             systole_stream_t stream);
void shmemx_getmem_on_stream(void* dest, const void* source, size_t nelems, int pe,
                             systole_stream_t stream);
void shmemx_putmem_signal_on_stream(void* dest, const void* source, size_t nelems,
                                    uint64_t* sig_addr, uint64_t signal, int sig_op, int pe,
                                    systole_stream_t stream);
void shmemx_signal_wait_until_on_stream(uint64_t* sig_addr, int cmp, uint64_t cmp_value,
                                        systole_stream_t stream);
/* It and the barrier complete what this stream has issued, not what the CPU has. */
void shmemx_quiet_on_stream(systole_stream_t stream);

/* A team's collectives must run one after another, as they do on one stream. The first on a team
 * waits until all members have called it. `source` is symmetric. */
void shmemx_barrier_all_on_stream(systole_stream_t stream);
void shmemx_team_sync_on_stream(shmem_team_t team, systole_stream_t stream);
void shmemx_broadcastmem_on_stream(shmem_team_t team, void* dest, const void* source, size_t nelems,
                                   int root, systole_stream_t stream);
void shmemx_fcollectmem_on_stream(shmem_team_t team, void* dest, const void* source, size_t nelems,
                                  systole_stream_t stream);
void shmemx_alltoallmem_on_stream(shmem_team_t team, void* dest, const void* source, size_t nelems,
                                  systole_stream_t stream);
/* As systole_allreduce, but `dest` is symmetric too. */
void systole_allreduce_on_stream(shmem_team_t team, void* dest, const void* source, size_t count,
                                 systole_type_t type, systole_reduction_t reduction,
                                 systole_stream_t stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
