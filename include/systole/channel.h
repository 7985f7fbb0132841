/* Two-sided packets between the members of a team, of any size and from any memory.
 *
 * A packet matches the oldest receive with its sender, team and tag; packets that agree in all
 * three arrive in the order sent. A send may wait for its receive. A packet larger than its receive
 * ends the job with both sizes. */
#ifndef SYSTOLE_CHANNEL_H
#define SYSTOLE_CHANNEL_H

#include <systole/request.h>
#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

void systole_send(shmem_team_t team, const void* source, size_t bytes, int peer, uint64_t tag);
systole_request_t systole_isend(shmem_team_t team, const void* source, size_t bytes, int peer,
                                uint64_t tag);

/* Returns the packet's size. */
size_t systole_recv(shmem_team_t team, void* dest, size_t capacity, int peer, uint64_t tag);
/* Stores the packet's size in *bytes, unless that is NULL, by the time it is complete. */
systole_request_t systole_irecv(shmem_team_t team, void* dest, size_t capacity, int peer,
                                uint64_t tag, size_t* bytes);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
