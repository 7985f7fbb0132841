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

/* The same for a packet from any member, whose rank goes to *sender unless that is NULL. No sender
 * is passed over for long. */
size_t systole_recv_any(shmem_team_t team, void* dest, size_t capacity, int* sender, uint64_t tag);
systole_request_t systole_irecv_any(shmem_team_t team, void* dest, size_t capacity, int* sender,
                                    uint64_t tag, size_t* bytes);

#define SYSTOLE_ANY_PEER (-2)

/* Waits for a packet that no receive has matched, and returns its size, but leaves it for the next
 * receive from its sender. `peer` may be SYSTOLE_ANY_PEER, and `sender` NULL. */
size_t systole_probe(shmem_team_t team, int peer, uint64_t tag, int* sender);
/* Does not wait, and returns nonzero if there is one. `bytes` may be NULL too. */
int systole_iprobe(shmem_team_t team, int peer, uint64_t tag, int* sender, size_t* bytes);

/* Withdraws a receive, sets *request to NULL and returns nonzero. If a packet has matched it
 * already, this returns 0, and the request completes as usual. */
int systole_cancel(systole_request_t* request);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
