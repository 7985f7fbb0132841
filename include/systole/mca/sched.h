/* The sched framework: runs a graph of sends, receives and local steps, any number of times.
 * A schedule belongs to the module that created it. */
#ifndef SYSTOLE_MCA_SCHED_H
#define SYSTOLE_MCA_SCHED_H

#include <systole/mca/rma.h>

#define SYSTOLE_SCHED_VERSION {sizeof(systole_sched_module_t), 1, 0}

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

typedef struct systole_sched_module {
  systole_mca_module_t base;

  /* All are required. create copies the plan; after it, nothing allocates. */
  void* (*create)(const systole_sched_plan_t* plan);
  void (*destroy)(void* schedule);
  /* One run at a time. */
  void (*start)(void* schedule, systole_sched_run_t* run);
  /* Nonzero if anything moved. */
  int (*poll)(void* schedule);
  /* Whether a transfer with this PE is under way. */
  int (*awaits)(void* schedule, int pe);
} systole_sched_module_t;

#endif
