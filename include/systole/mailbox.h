/* Mailboxes: small items go to their owner in batches, and a handler takes them there.
 *
 *   systole_mailbox_t box = systole_mailbox_create(SHMEM_TEAM_WORLD, sizeof key, count, table);
 *   for (...) systole_mailbox_send(box, owner(key), &key, sizeof key);
 *   systole_mailbox_drain(box);
 *   systole_mailbox_free(&box);
 *
 * Each item is handled exactly once, in no promised order. Handlers run only inside this PE's calls
 * on any of its mailboxes, one at a time. A bad argument ends the job with a message. */
#ifndef SYSTOLE_MAILBOX_H
#define SYSTOLE_MAILBOX_H

#include <systole/shmem/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct systole_mailbox* systole_mailbox_t;

/* Gets an array of `count` items, which lasts until it returns. It may send on any mailbox, but not
 * create, drain or free one. */
typedef void (*systole_mailbox_handler_t)(const void* items, size_t count, void* user);

/* Collective. With item_size 0, items have any size, and the handler gets one at a time, of `count`
 * bytes and aligned to 8. Arrays of items are aligned as by malloc. */
systole_mailbox_t systole_mailbox_create(shmem_team_t team, size_t item_size,
                                         systole_mailbox_handler_t handler, void* user);

/* Copies the item. `pe` is a rank in the team, and may be the caller's. Outside a handler it may
 * run handlers, and wait until other PEs have taken earlier items. */
void systole_mailbox_send(systole_mailbox_t mailbox, int pe, const void* item, size_t bytes);

/* Collective. Returns when every item in the team's mailboxes has been handled, those that handlers
 * sent included. What a PE sends after it is not handled before the receiver's drain returns. */
void systole_mailbox_drain(systole_mailbox_t mailbox);

/* Not collective, but a drain must have followed the last send. Sets *mailbox to NULL, and does
 * nothing if it is NULL. A mailbox may be freed after its team, and after shmem_finalize. */
void systole_mailbox_free(systole_mailbox_t* mailbox);

/* ---- The rest is for the inlined send, and its layout is binary interface. ---- */

/* The room that is left in a batch. */
typedef struct systole_mailbox_lane {
  char* next;
  char* end;
} systole_mailbox_lane_t;

struct systole_mailbox {
  size_t item_size;
  unsigned ranks; /* 0 while the library has to see every send */
  /* Both by rank. The second is for items that another PE passes on: each of those is followed by
   * its rank, as an int. */
  systole_mailbox_lane_t* lanes;
  systole_mailbox_lane_t* const* relays;
};

void systole_mailbox_send_slowly(systole_mailbox_t mailbox, int pe, const void* item, size_t bytes);

#if defined(__OPTIMIZE__) && !defined(SYSTOLE_NO_INLINE) && !defined(__CUDACC__)
extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) void systole_mailbox_send(
    systole_mailbox_t mailbox, int pe, const void* item, size_t bytes) {
  if (__builtin_expect(
          mailbox && item && bytes == mailbox->item_size && (unsigned)pe < mailbox->ranks, 1)) {
    systole_mailbox_lane_t* lane = &mailbox->lanes[(unsigned)pe];
    char* next = lane->next;
    if (__builtin_expect(next != lane->end, 1)) {
      lane->next = next + bytes;
      __builtin_memcpy(next, item, bytes);
      return;
    }
    lane = mailbox->relays[(unsigned)pe];
    if (lane->next != lane->end) {
      next = lane->next;
      lane->next = next + bytes + sizeof pe;
      __builtin_memcpy(next, item, bytes);
      __builtin_memcpy(next + bytes, &pe, sizeof pe);
      return;
    }
  }
  /* A copy lets the caller keep a small item in registers. */
  if (__builtin_constant_p(bytes) && bytes <= 16 && item) {
    char copy[16];
    systole_mailbox_send_slowly(mailbox, pe, __builtin_memcpy(copy, item, bytes), bytes);
    return;
  }
  systole_mailbox_send_slowly(mailbox, pe, item, bytes);
}
#endif

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
