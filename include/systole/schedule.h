/* A list of sends and receives with hooks, matched and planned once and then run many times.
 *
 *   systole_schedule_t s = systole_schedule_create(SHMEM_TEAM_WORLD, 0);
 *   systole_schedule_append(s, SYSTOLE_SCHEDULE_RECV, left, in, layout, NULL, NULL, use, in);
 *   systole_schedule_append(s, SYSTOLE_SCHEDULE_SEND, right, out, layout, fill, out, NULL, NULL);
 *   systole_schedule_commit(s);
 *   for (int step = 0; step < steps; ++step) systole_schedule_execute(s, 1);
 *   systole_schedule_free(&s);
 *
 * The n-th send to a peer matches that peer's n-th receive from this PE, in the same schedule. The
 * two have the same size in bytes; their layouts may differ. A PE may be its own peer. A send may
 * wait until its receive has started.
 *
 * Buffers may be in any memory. Within a host, if either is symmetric, the data moves in a single
 * copy; if both are, either PE makes that copy, so it proceeds while the other one computes.
 *
 * A buffer belongs to its item from the end of the pre hook to the start of the post hook. One
 * thread at a time uses a schedule. A bad argument ends the job with a message. */
#ifndef SYSTOLE_SCHEDULE_H
#define SYSTOLE_SCHEDULE_H

#include <systole/device.h>
#include <systole/layout.h>
#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Layouts ---- */

systole_layout_t systole_layout_contiguous(size_t bytes);
/* `count` runs of `bytes` bytes, whose starts are `pitch` bytes apart. */
systole_layout_t systole_layout_strided(size_t count, size_t bytes, ptrdiff_t pitch);
/* The block of subsizes[d] elements from starts[d] on, in an array of sizes[d] elements, for each
 * of 1 to 4 dimensions d. As in C, the last index changes fastest. The block may be empty. */
systole_layout_t systole_layout_subblock(int dimensions, const size_t* sizes,
                                         const size_t* subsizes, const size_t* starts,
                                         size_t element_size);

/* The elements buffer[indices[0]], buffer[indices[1]] and so on. An index has `index_size` bytes, 4
 * or 8, and is not negative. The layout points at the indices, and adding an item copies them.
 * Those of a receive all differ. */
systole_layout_t systole_layout_indexed(size_t count, const void* indices, size_t index_size,
                                        size_t element_size);

/* ---- Building ---- */

typedef struct systole_schedule* systole_schedule_t;

typedef enum systole_schedule_direction {
  SYSTOLE_SCHEDULE_SEND = 1,
  SYSTOLE_SCHEDULE_RECV = 2
} systole_schedule_direction_t;

/* Runs once in each run, in the thread that called start, progress, wait or execute. It may call
 * Systole, and run other schedules; of its own it may only call systole_schedule_progress. */
typedef void (*systole_schedule_hook_t)(void* argument);

/* An option: post hooks run as their transfers complete, not in list order. */
#define SYSTOLE_SCHEDULE_AS_COMPLETED 1U

/* Collective over the team. `options` is 0 or SYSTOLE_SCHEDULE_AS_COMPLETED, and may differ between
 * members. */
systole_schedule_t systole_schedule_create(shmem_team_t team, unsigned options);

/* Both take constant time. `peer` is a rank in the team. Either hook may be NULL. */
void systole_schedule_append(systole_schedule_t schedule, systole_schedule_direction_t direction,
                             int peer, const void* buffer, systole_layout_t layout,
                             systole_schedule_hook_t pre, void* pre_argument,
                             systole_schedule_hook_t post, void* post_argument);
void systole_schedule_prepend(systole_schedule_t schedule, systole_schedule_direction_t direction,
                              int peer, const void* buffer, systole_layout_t layout,
                              systole_schedule_hook_t pre, void* pre_argument,
                              systole_schedule_hook_t post, void* post_argument);

/* Collective over the team, members with no items included: matches the items and plans their
 * transfers. An unmatched item, or a pair of two sizes, ends the job. It is needed before the first
 * run, and again after any member has added items. */
void systole_schedule_commit(systole_schedule_t schedule);

/* Collective over the team, before or after commit; it runs no hook and moves no data. Returns NULL
 * if every item has its match and execute cannot deadlock at this depth, which may differ between
 * members. Otherwise all members get the same text, which names the item, and is valid until the
 * schedule is next checked or freed. */
const char* systole_schedule_check(systole_schedule_t schedule, int depth);

/* Not collective. Sets *schedule to NULL, and does nothing if it is NULL. The schedule must not be
 * running. It may be freed after its team, and after shmem_finalize. */
void systole_schedule_free(systole_schedule_t* schedule);

/* ---- Running: not collective, but the two ends of an item run it equally often ---- */

/* Runs each item's pre hook and starts its transfer, in list order. Transfers then advance inside
 * any of Systole's waits and tests, and in the background. */
void systole_schedule_start(systole_schedule_t schedule);

/* Moves transfers on without blocking, and runs the post hooks that are due. Nonzero if all is
 * complete: the run is then over, with no need to wait. Inside one of the schedule's own hooks it
 * only moves transfers on, and returns 0. */
int systole_schedule_progress(systole_schedule_t schedule);

/* Completes the transfers and runs the remaining post hooks. Does nothing if no run is under way.
 */
void systole_schedule_wait(systole_schedule_t schedule);

/* A whole run, with at most depth + 1 items between their pre and post hooks. In list order, the
 * post hook of item i runs right before the pre hook of item i + depth + 1, so hooks can reuse
 * depth + 1 buffers. */
void systole_schedule_execute(systole_schedule_t schedule, int depth);

/* A whole run in stream order, as in shmemx.h. It is collective over the team, and takes its place
 * among the team's collectives on streams. The call runs all pre hooks, gives the stream the
 * transfers, and runs all post hooks, so hooks pack and unpack by giving this stream kernels.
 *
 * The first run after a commit waits for all members. Apart from that the call returns at once if
 * the members can map each other's devices, no buffer is pageable, and one end of each transfer
 * between two PEs is in the device heap and has no index list. */
void systole_schedule_run_on_stream(systole_schedule_t schedule, systole_stream_t stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
