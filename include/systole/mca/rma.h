/* The rma framework: one-sided access to the segments of other PEs. Chosen per peer.
 * Arguments are checked before a module sees them, and no transfer but put_signal is empty. */
#ifndef SYSTOLE_MCA_RMA_H
#define SYSTOLE_MCA_RMA_H

#include <systole/mca/mca.h>

#define SYSTOLE_RMA_VERSION {sizeof(systole_rma_module_t), 1, 1}

/* `count` blocks of `bytes` each. A pitch is the distance in bytes from a block to the next. */
typedef struct systole_rma_blocks {
  size_t bytes;
  size_t count;
  ptrdiff_t dest_pitch;
  ptrdiff_t source_pitch;
} systole_rma_blocks_t;

typedef struct systole_rma_signal {
  systole_mca_remote_t word; /* 64 bits */
  uint64_t value;
  int add; /* else set */
} systole_rma_signal_t;

/* The first four entries of an rma or atomic module after `base`. They are not merged: each is
 * called on every module in use that has it, so a wrapper does not pass them on. */
typedef struct systole_mca_ordering {
  int (*ctx_create)(systole_mca_ctx_t* ctx); /* 0 on success; also for the default context */
  void (*ctx_destroy)(systole_mca_ctx_t* ctx);
  /* Earlier updates on the context reach each PE before later ones. */
  void (*fence)(systole_mca_ctx_t* ctx);
  /* Earlier operations on the context are complete: those to `pe`, or all if it is -1. */
  void (*quiet)(systole_mca_ctx_t* ctx, int pe);
} systole_mca_ordering_t;

typedef struct systole_rma_module {
  systole_mca_module_t base;
  systole_mca_ordering_t ordering;

  /* Required. put returns when the source may be reused, get when the data is there. */
  void (*put)(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes);
  void (*get)(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes);

  /* Where a PE's segment is mapped in this process: all of its segments are, or none (NULL). The
   * module's fence and quiet must then also order the CPU's stores to that memory. */
  void* (*map)(int pe, int segment);

  /* When no module has one of these, the runtime builds it from put, get and an atomic. */
  void (*put_nbi)(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                  size_t bytes);
  void (*get_nbi)(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes);
  void (*put_blocks)(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                     const systole_rma_blocks_t* blocks);
  void (*get_blocks)(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                     const systole_rma_blocks_t* blocks);
  /* Delivers the data, if any, and then updates the signal atomically. It is asked to add only when
   * the job's atomic module is SYSTOLE_MCA_DIRECT, and must then be atomic with the CPU's adds. */
  void (*put_signal)(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                     size_t bytes, const systole_rma_signal_t* signal);

  /* Since 1.1, and taken only from the highest module. The same without waiting: the source is in
   * use until quiet. Zero, with nothing done, if the module cannot update this signal atomically
   * with the job's atomics; the runtime then uses the blocking form. */
  int (*put_signal_nbi)(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                        size_t bytes, const systole_rma_signal_t* signal);
  /* Also since 1.1, and from the highest module. For one that maps a PE at the first call of `map`:
   * whether that call would succeed. */
  int (*maps)(int pe);
} systole_rma_module_t;

/* Whether a merged table maps a PE's segments, without making it do so. */
static inline int systole_rma_maps(const systole_rma_module_t* rma, int pe) {
  return rma->maps ? rma->maps(pe) : rma->map && rma->map(pe, 0);
}

#endif
