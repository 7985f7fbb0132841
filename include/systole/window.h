/* A window: a block of the symmetric device heap that kernels of one host reach directly.
 * systole/kernel.hpp has what a kernel can do with it. */
#ifndef SYSTOLE_WINDOW_H
#define SYSTOLE_WINDOW_H

#include <stdint.h>
#include <systole/shmem/types.h>
#include <systole/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The fields of these three are private, and their layout is binary interface. */

/* One for the process, in pinned memory. Through it a kernel reports a mistake, and learns that the
 * job is ending. */
typedef struct systole_guard {
  uint64_t patience; /* in nanoseconds, for one wait */
  uint32_t stop, claims, fault;
  uint64_t details[3];
  void (*report)(const struct systole_guard* guard); /* for a CPU; it ends the job */
} systole_guard_t;

typedef struct systole_window_member {
  char* data;
  uint64_t* flags; /* the last barrier that each member has entered, and then the owner's count */
} systole_window_member_t;

typedef struct systole_window {
  int rank, size;
  int has_atomics;
  size_t bytes;
  systole_window_member_t own;
  const systole_window_member_t* members;
  systole_guard_t* guard;
  shmem_team_t team;
  void* allocation;
} systole_window_t;

/* Collective. `block` is from shmem_malloc_with_hints with SHMEMX_MALLOC_DEVICE. Unless every
 * member can map every other's block, the job ends. */
systole_window_t systole_window_create(shmem_team_t team, void* block, size_t bytes);
/* Collective, once the kernels that use it have ended, and before its team is destroyed. */
void systole_window_free(systole_window_t* window);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
