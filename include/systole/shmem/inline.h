/* Single-element puts, gets and atomics, inlined into an optimised program. Included by shmem.h.
 *
 * Each tries the direct path, and otherwise calls the routine of its own name, which does the work
 * or explains what is wrong. It also does that if a profiler has replaced or wrapped the routine.
 */
#ifndef SYSTOLE_SHMEM_INLINE_H
#define SYSTOLE_SHMEM_INLINE_H

#pragma GCC system_header

#include <systole/shmem/direct.h>
#include <systole/shmem/tables.h>

/* clang-format off */
/* NOLINTBEGIN: the arguments are types and parameter lists, and this is both C and C++ */

/* A profiler may define the same name later in the file. Clang forbids that in C++, where the
 * inline form is therefore an overload that wins. Its last parameter keeps its address from being
 * taken, so the name as a value still means the one routine. */
#if defined(__clang__) && defined(__cplusplus)
#define SYSTOLE_INLINE(R, NAME, PARAMETERS) \
  extern "C++" inline R NAME(SYSTOLE_UNPAREN PARAMETERS, const void* const __attribute__((__pass_object_size__(0))) = 0) \
      __attribute__((__enable_if__(true, "")))
#else
#define SYSTOLE_INLINE(R, NAME, PARAMETERS) extern __inline__ __attribute__((__gnu_inline__)) R NAME PARAMETERS
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Whether *target is now where PE `pe` has that element. Each instruction here lets the CPU overlap
 * fewer cache misses, so what a loop may not change takes no branch, and can be moved out of it. */
extern __inline__ __attribute__((__gnu_inline__, __always_inline__)) int systole_direct_find(
    const systole_direct_t* direct, int is_replaced, shmem_ctx_t ctx, const volatile void* address, int pe,
    char** target) {
  uintptr_t systole_offset;
  size_t systole_index;
  char* systole_view;
  if (ctx != SHMEM_CTX_DEFAULT) {
    const systole_direct_context_t* team = (const systole_direct_context_t*)(void*)ctx;
    /* While the path is closed the handle may point at freed memory. */
    if (__builtin_expect(direct->heap.starts == 0 || (uintptr_t)ctx < SYSTOLE_FIRST_OBJECT_HANDLE ||
                         (unsigned)pe >= team->size, 0)) return 0;
    pe = team->start + pe * team->stride;
  }
  systole_index = (unsigned)pe | -(unsigned)is_replaced;
  systole_index = systole_index < SYSTOLE_DIRECT_PES ? systole_index : SYSTOLE_DIRECT_PES;
  /* Relaxed: a view only goes from null to a mapping that the kernel has made. */
  systole_offset = (uintptr_t)address - direct->heap.base;
  if (__builtin_expect(systole_offset < direct->heap.starts, 1)) {
    systole_view = __atomic_load_n(&direct->views[systole_index].heap, __ATOMIC_RELAXED);
  } else {
    systole_offset = (uintptr_t)address - direct->globals.base;
    if (__builtin_expect(systole_offset >= direct->globals.starts, 0)) return 0;
    systole_view = __atomic_load_n(&direct->views[systole_index].globals, __ATOMIC_RELAXED);
  }
  if (__builtin_expect(!systole_view, 0)) return 0;
  *target = systole_view + systole_offset;
  return 1;
}

#define SYSTOLE_IN_PLACE __asm__ __volatile__("" : : : "memory")

/* Clang would assume that two routines' addresses differ. */
#ifdef __clang__
#define SYSTOLE_HIDE(A, B) __asm__("" : "+r"(A), "+r"(B))
#else
#define SYSTOLE_HIDE(A, B) (void)0
#endif

/* The name may be a macro for a profiler's routine. */
#define SYSTOLE_QUOTED(NAME) #NAME
#define SYSTOLE_SYMBOL(NAME) __asm__(SYSTOLE_QUOTED(NAME))

/* Like a call, the access keeps its place among the program's own. */
#define SYSTOLE_INLINE_ONE(R, NAME, PARAMETERS, CTX, DOMAIN, ADDRESS, ALIGNMENT, ACCESS, CALL) \
  SYSTOLE_API R systole_call_##NAME PARAMETERS SYSTOLE_SYMBOL(shmem_##NAME); \
  SYSTOLE_API R systole_own_##NAME PARAMETERS __asm__("pshmem_" #NAME); \
  SYSTOLE_INLINE(R, shmem_##NAME, PARAMETERS) { \
    R (*systole_routine) PARAMETERS = systole_call_##NAME; \
    R (*systole_own) PARAMETERS = systole_own_##NAME; \
    char* systole_at; \
    SYSTOLE_HIDE(systole_routine, systole_own); \
    if (__builtin_expect((uintptr_t)ADDRESS % ALIGNMENT == 0 && systole_direct_find( \
            DOMAIN, systole_routine != systole_own, CTX, ADDRESS, pe, &systole_at), 1)) { \
      ACCESS \
    } \
    CALL; \
  }

/* RETURN is empty for a routine without a result. */
#define SYSTOLE_INLINE_OLD(R, RETURN, NAME, PARAMETERS, ARGUMENTS, DOMAIN, ADDRESS, ALIGNMENT, ACCESS) \
  SYSTOLE_INLINE_ONE(R, NAME, PARAMETERS, SHMEM_CTX_DEFAULT, DOMAIN, ADDRESS, ALIGNMENT, ACCESS, \
                     RETURN systole_routine ARGUMENTS)
#define SYSTOLE_INLINE_BOTH(R, RETURN, NAME, PARAMETERS, ARGUMENTS, DOMAIN, ADDRESS, ALIGNMENT, ACCESS) \
  SYSTOLE_INLINE_OLD(R, RETURN, NAME, PARAMETERS, ARGUMENTS, DOMAIN, ADDRESS, ALIGNMENT, ACCESS) \
  SYSTOLE_INLINE_ONE(R, ctx_##NAME, (shmem_ctx_t ctx, SYSTOLE_UNPAREN PARAMETERS), ctx, DOMAIN, ADDRESS, \
                     ALIGNMENT, ACCESS, RETURN systole_routine(ctx, SYSTOLE_UNPAREN ARGUMENTS))

#define SYSTOLE_INLINE_RMA(UNUSED, T, N) \
  typedef T __attribute__((__may_alias__, __aligned__(1))) systole_loose_##N; \
  SYSTOLE_INLINE_BOTH(void, , N##_p, (T* dest, T value, int pe), (dest, value, pe), systole_direct_rma, dest, 1, \
    SYSTOLE_IN_PLACE; *(systole_loose_##N*)systole_at = value; SYSTOLE_IN_PLACE; return;) \
  SYSTOLE_INLINE_BOTH(T, return, N##_g, (const T* source, int pe), (source, pe), systole_direct_rma, source, 1, \
    T systole_old; SYSTOLE_IN_PLACE; systole_old = *(systole_loose_##N*)systole_at; SYSTOLE_IN_PLACE; return systole_old;)

/* Acquire and release, as programs build their own locks and flags from these. F is one of the two
 * macros above. */
#define SYSTOLE_INLINE_UPDATE(F, T, PLAIN, FETCHING, BUILTIN) \
  F(void, , PLAIN, (T* dest, T value, int pe), (dest, value, pe), systole_direct_atomic, dest, sizeof(T), \
    BUILTIN((T*)systole_at, value, __ATOMIC_ACQ_REL); return;) \
  F(T, return, FETCHING, (T* dest, T value, int pe), (dest, value, pe), systole_direct_atomic, dest, sizeof(T), \
    return BUILTIN((T*)systole_at, value, __ATOMIC_ACQ_REL);)

#define SYSTOLE_INLINE_COUNTING(F, T, ADD, FETCH_ADD, INC, FETCH_INC, COMPARE_SWAP) \
  SYSTOLE_INLINE_UPDATE(F, T, ADD, FETCH_ADD, __atomic_fetch_add) \
  F(void, , INC, (T* dest, int pe), (dest, pe), systole_direct_atomic, dest, sizeof(T), \
    __atomic_fetch_add((T*)systole_at, 1, __ATOMIC_ACQ_REL); return;) \
  F(T, return, FETCH_INC, (T* dest, int pe), (dest, pe), systole_direct_atomic, dest, sizeof(T), \
    return __atomic_fetch_add((T*)systole_at, 1, __ATOMIC_ACQ_REL);) \
  F(T, return, COMPARE_SWAP, (T* dest, T cond, T value, int pe), (dest, cond, value, pe), \
    systole_direct_atomic, dest, sizeof(T), \
    __atomic_compare_exchange_n((T*)systole_at, &cond, value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE); return cond;)

#define SYSTOLE_INLINE_MOVING(F, T, FETCH, SET, SWAP) \
  F(T, return, FETCH, (const T* source, int pe), (source, pe), systole_direct_atomic, source, sizeof(T), \
    T systole_old; __atomic_load((T*)systole_at, &systole_old, __ATOMIC_ACQUIRE); return systole_old;) \
  F(void, , SET, (T* dest, T value, int pe), (dest, value, pe), systole_direct_atomic, dest, sizeof(T), \
    T systole_new = value; __atomic_store((T*)systole_at, &systole_new, __ATOMIC_RELEASE); return;) \
  F(T, return, SWAP, (T* dest, T value, int pe), (dest, value, pe), systole_direct_atomic, dest, sizeof(T), \
    T systole_new = value; T systole_old; \
    __atomic_exchange((T*)systole_at, &systole_new, &systole_old, __ATOMIC_ACQ_REL); return systole_old;)

#define SYSTOLE_INLINE_AMO(UNUSED, T, N) \
  SYSTOLE_INLINE_COUNTING(SYSTOLE_INLINE_BOTH, T, N##_atomic_add, N##_atomic_fetch_add, N##_atomic_inc, \
                          N##_atomic_fetch_inc, N##_atomic_compare_swap)
#define SYSTOLE_INLINE_EXTENDED(UNUSED, T, N) \
  SYSTOLE_INLINE_MOVING(SYSTOLE_INLINE_BOTH, T, N##_atomic_fetch, N##_atomic_set, N##_atomic_swap)
#define SYSTOLE_INLINE_BITWISE(UNUSED, T, N) \
  SYSTOLE_INLINE_UPDATE(SYSTOLE_INLINE_BOTH, T, N##_atomic_and, N##_atomic_fetch_and, __atomic_fetch_and) \
  SYSTOLE_INLINE_UPDATE(SYSTOLE_INLINE_BOTH, T, N##_atomic_or, N##_atomic_fetch_or, __atomic_fetch_or) \
  SYSTOLE_INLINE_UPDATE(SYSTOLE_INLINE_BOTH, T, N##_atomic_xor, N##_atomic_fetch_xor, __atomic_fetch_xor)
#define SYSTOLE_INLINE_DEPRECATED(UNUSED, T, N) \
  SYSTOLE_INLINE_COUNTING(SYSTOLE_INLINE_OLD, T, N##_add, N##_fadd, N##_inc, N##_finc, N##_cswap) \
  SYSTOLE_INLINE_MOVING(SYSTOLE_INLINE_OLD, T, N##_fetch, N##_set, N##_swap)

SYSTOLE_TYPES_RMA(SYSTOLE_INLINE_RMA, ~)
SYSTOLE_TYPES_AMO(SYSTOLE_INLINE_AMO, ~)
SYSTOLE_TYPES_EXTENDED(SYSTOLE_INLINE_EXTENDED, ~)
SYSTOLE_TYPES_BITWISE(SYSTOLE_INLINE_BITWISE, ~)
SYSTOLE_TYPES_SIGNED(SYSTOLE_INLINE_DEPRECATED, ~)

#ifdef __cplusplus
}
#endif

/* NOLINTEND */
/* clang-format on */

#endif
