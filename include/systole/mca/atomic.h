/* The atomic framework. Chosen once for the job, so that all atomics on a word share one atomicity
 * domain: a module that leaves operations to the next must be atomic with respect to it.
 *
 * `size` is 4 or 8 and the word is aligned to it. Values are bit patterns in the low `size` bytes.
 * A fetching operation returns the old value; the others need only be complete after quiet. */
#ifndef SYSTOLE_MCA_ATOMIC_H
#define SYSTOLE_MCA_ATOMIC_H

#include <systole/mca/rma.h>

#define SYSTOLE_ATOMIC_VERSION {sizeof(systole_atomic_module_t), 1, 1}

typedef void (*systole_atomic_update_t)(systole_mca_ctx_t* ctx, systole_mca_remote_t word,
                                        uint64_t value, size_t size);
typedef uint64_t (*systole_atomic_fetching_t)(systole_mca_ctx_t* ctx, systole_mca_remote_t word,
                                              uint64_t value, size_t size);

typedef enum systole_atomic_op {
  SYSTOLE_ATOMIC_FETCH,
  SYSTOLE_ATOMIC_CSWAP,
  SYSTOLE_ATOMIC_SWAP,
  SYSTOLE_ATOMIC_ADD,
  SYSTOLE_ATOMIC_AND,
  SYSTOLE_ATOMIC_OR,
  SYSTOLE_ATOMIC_XOR
} systole_atomic_op_t;

typedef struct systole_atomic_module {
  systole_mca_module_t base;
  systole_mca_ordering_t ordering;

  /* Some module must have each of these. */
  uint64_t (*fetch)(systole_mca_ctx_t* ctx, systole_mca_remote_t word, size_t size);
  uint64_t (*cswap)(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t expected,
                    uint64_t value, size_t size);
  systole_atomic_fetching_t swap, fadd, fetch_and, fetch_or, fetch_xor;

  /* When no module has one of these, the runtime uses its fetching form. */
  systole_atomic_update_t set, add, bit_and, bit_or, bit_xor;

  /* Since 1.1. Any fetching operation, without waiting: the old value's `size` bytes are in
   * `result` after quiet. Taken only from the highest module, so that it never bypasses one; where
   * that lacks it, the runtime uses the blocking forms. */
  void (*fetch_nbi)(systole_mca_ctx_t* ctx, systole_atomic_op_t op, void* result,
                    systole_mca_remote_t word, uint64_t expected, uint64_t value, size_t size);
} systole_atomic_module_t;

#endif
