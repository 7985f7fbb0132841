/* The sched framework runs two kinds of schedule, any number of times: graphs of sends, receives
 * and local steps, for collectives, and lists of matched transfers, for applications.
 *
 * Each belongs to the module that created it. So a module that does not wrap another has all the
 * operations on graphs, and all those on lists or none; the next module then serves lists. */
#ifndef SYSTOLE_MCA_SCHED_H
#define SYSTOLE_MCA_SCHED_H

#include <systole/layout.h>
#include <systole/mca/rma.h>

#define SYSTOLE_SCHED_VERSION {sizeof(systole_sched_module_t), 1, 2}

/* A module's flag: its lists take items with `offsets`. */
#define SYSTOLE_SCHED_INDEXED 0x10000U

/* ---- Graphs ---- */

typedef enum systole_sched_kind {
  SYSTOLE_SCHED_JOIN,  /* does nothing: lets many steps wait for many */
  SYSTOLE_SCHED_SEND,  /* source -> peer */
  SYSTOLE_SCHED_RECV,  /* peer -> dest; a packet of another size ends the job */
  SYSTOLE_SCHED_COPY,  /* source -> dest, block by block */
  SYSTOLE_SCHED_REDUCE /* dest = source OP operand; dest may be either of them */
} systole_sched_kind_t;

/* An offset into one of the buffers of a run, so that one schedule serves any buffers. */
typedef struct systole_sched_place {
  uint32_t buffer;
  size_t offset;
} systole_sched_place_t;

typedef struct systole_sched_step {
  systole_sched_kind_t kind;
  int peer;
  uint64_t tag; /* added to the run's */
  systole_sched_place_t dest, source, operand;
  systole_rma_blocks_t blocks; /* only a copy has more than one block */
  systole_type_t type;
  systole_reduction_t reduction;
  /* The steps that must be complete first are after[first_after] and the n_after - 1 that follow.
   * They all come earlier in the list. Steps that wait for none start in list order. */
  size_t first_after, n_after;
} systole_sched_step_t;

typedef struct systole_sched_plan {
  size_t step_size; /* sizeof(systole_sched_step_t) */
  const systole_sched_step_t* steps;
  size_t n_steps;
  const uint32_t* after;
} systole_sched_plan_t;

/* The caller owns it until it is complete. done and callback work as in a channel request. */
typedef struct systole_sched_run {
  uint64_t context;
  uint64_t tag;
  void* const* buffers;
  const char* function;
  int polled; /* the caller will poll until the end, so progress need not look at it */
  int done;
  void (*callback)(struct systole_sched_run* run);
  void* user;
} systole_sched_run_t;

/* ---- Lists ---- */

typedef struct systole_sched_item {
  systole_sched_kind_t kind; /* a send or a receive */
  int peer;                  /* a PE of the job, which may be this one */
  void* buffer;
  /* Simplified: the offset is 0, the loops in use come first and have counts above 1, and an empty
   * item has 0 bytes and no loop. */
  systole_layout_t layout;
  /* Since 1.2. If not NULL, the layout has one loop, and its run i starts at buffer + offsets[i].
   * They last as long as the list, and the lowest is 0. */
  const size_t* offsets;
} systole_sched_item_t;

/* The n-th send to a peer matches that peer's n-th receive from this PE. The caller has checked
 * that every item has a match, of the same size; the layouts of the two may differ. */
typedef struct systole_sched_list {
  size_t item_size; /* sizeof(systole_sched_item_t) */
  const systole_sched_item_t* items;
  size_t n_items; /* may be 0 */
  /* The same on all the PEs of the list. No other traffic on the channels has this context. */
  uint64_t context;
  /* For list_create: exchanges a record, such as an address, between each item and its match.
   * `mine` holds `card_size` bytes for each item, and `theirs` gets those of its match. All the
   * list's PEs call it equally often, with the same card_size, even those with no items. */
  void (*swap)(const struct systole_sched_list* list, const void* mine, void* theirs,
               size_t card_size);
  void* user; /* for swap */
} systole_sched_list_t;

/* ---- The module ---- */

typedef struct systole_sched_module {
  systole_mca_module_t base;

  /* All are required. create copies the plan; after it, nothing allocates. */
  void* (*create)(const systole_sched_plan_t* plan);
  void (*destroy)(void* schedule);
  /* One run at a time. */
  void (*start)(void* schedule, systole_sched_run_t* run);
  /* Nonzero if anything moved. */
  int (*poll)(void* schedule);
  /* Whether a transfer with `pe` is under way. */
  int (*awaits)(void* schedule, int pe);

  /* Since 1.1. One thread at a time calls these for a list, and never from inside progress.
   *
   * Collective over the PEs of the list. It copies what it needs; after it, nothing allocates. */
  void* (*list_create)(const systole_sched_list_t* list);
  /* Not collective: peers may still be finishing their last run. Every item that was started has
   * been reported. */
  void (*list_destroy)(void* list);
  /* Starts `count` items, at least one, without blocking. A run starts all items, in list order and
   * in any number of calls; the next run begins once all of them have been reported. A buffer is
   * not touched before its item starts. A transfer whose two ends have started completes while both
   * PEs call list_poll or base.progress; a send may complete sooner. */
  void (*list_start)(void* list, size_t first, size_t count);
  /* Advances transfers without blocking, and sets *moved if anything did. Reports the items that
   * are complete, each once in a run and in any order: stores their indices in `complete`, which
   * has room for all that are unreported, and returns how many. Their buffers are the caller's
   * again. */
  size_t (*list_poll)(void* list, size_t* complete, int* moved);
} systole_sched_module_t;

#endif
