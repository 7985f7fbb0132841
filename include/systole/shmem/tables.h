/* The typed routines of OpenSHMEM 1.6, as tables. The declarations, the C11 and C++ generic forms
 * and the library's definitions all come from here.
 *
 * A list of types calls X(A, TYPE, TYPENAME). A _DISTINCT list leaves out the typedefs, as
 * overloading requires. A list of routines calls
 *   F(result, name after "shmem_", generic name after "shmem_", element, (parameters), (arguments))
 */
#ifndef SYSTOLE_SHMEM_TABLES_H
#define SYSTOLE_SHMEM_TABLES_H

#include <systole/shmem/types.h>

__extension__ typedef float _Complex systole_complexf_t;
__extension__ typedef double _Complex systole_complexd_t;

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parameter lists */

#define SYSTOLE_UNPAREN(...) __VA_ARGS__

/* ---- Types ---- */

#define SYSTOLE_TYPES_SIGNED(X, A) X(A, int, int) X(A, long, long) X(A, long long, longlong)
#define SYSTOLE_TYPES_UNSIGNED(X, A) \
  X(A, unsigned int, uint) X(A, unsigned long, ulong) X(A, unsigned long long, ulonglong)
#define SYSTOLE_TYPES_FLOAT(X, A) X(A, float, float) X(A, double, double)
#define SYSTOLE_TYPES_COMPLEX(X, A) \
  X(A, systole_complexf_t, complexf) X(A, systole_complexd_t, complexd)
#define SYSTOLE_TYPES_SHORT(X, A) X(A, short, short) X(A, unsigned short, ushort)
#define SYSTOLE_TYPES_WORD_TYPEDEFS(X, A) \
  X(A, int32_t, int32) X(A, int64_t, int64) X(A, uint32_t, uint32) X(A, uint64_t, uint64) \
  X(A, size_t, size) X(A, ptrdiff_t, ptrdiff)

#define SYSTOLE_TYPES_AMO_DISTINCT(X, A) SYSTOLE_TYPES_SIGNED(X, A) SYSTOLE_TYPES_UNSIGNED(X, A)
#define SYSTOLE_TYPES_AMO(X, A) SYSTOLE_TYPES_AMO_DISTINCT(X, A) SYSTOLE_TYPES_WORD_TYPEDEFS(X, A)

#define SYSTOLE_TYPES_EXTENDED_DISTINCT(X, A) \
  SYSTOLE_TYPES_AMO_DISTINCT(X, A) SYSTOLE_TYPES_FLOAT(X, A)
#define SYSTOLE_TYPES_EXTENDED(X, A) SYSTOLE_TYPES_AMO(X, A) SYSTOLE_TYPES_FLOAT(X, A)

#define SYSTOLE_TYPES_BITWISE_DISTINCT(X, A) \
  SYSTOLE_TYPES_UNSIGNED(X, A) X(A, int32_t, int32) X(A, int64_t, int64)
#define SYSTOLE_TYPES_BITWISE(X, A) \
  SYSTOLE_TYPES_BITWISE_DISTINCT(X, A) X(A, uint32_t, uint32) X(A, uint64_t, uint64)

#define SYSTOLE_TYPES_RMA_DISTINCT(X, A) \
  SYSTOLE_TYPES_EXTENDED_DISTINCT(X, A) SYSTOLE_TYPES_SHORT(X, A) X(A, long double, longdouble) \
  X(A, char, char) X(A, signed char, schar) X(A, unsigned char, uchar)
#define SYSTOLE_TYPES_RMA(X, A) \
  SYSTOLE_TYPES_RMA_DISTINCT(X, A) SYSTOLE_TYPES_WORD_TYPEDEFS(X, A) \
  X(A, int8_t, int8) X(A, int16_t, int16) X(A, uint8_t, uint8) X(A, uint16_t, uint16)

#define SYSTOLE_TYPES_WAIT_DISTINCT(X, A) SYSTOLE_TYPES_AMO_DISTINCT(X, A) SYSTOLE_TYPES_SHORT(X, A)
#define SYSTOLE_TYPES_WAIT(X, A) SYSTOLE_TYPES_AMO(X, A) SYSTOLE_TYPES_SHORT(X, A)

#define SYSTOLE_TYPES_SUM_DISTINCT(X, A) SYSTOLE_TYPES_RMA_DISTINCT(X, A) SYSTOLE_TYPES_COMPLEX(X, A)
#define SYSTOLE_TYPES_SUM(X, A) SYSTOLE_TYPES_RMA(X, A) SYSTOLE_TYPES_COMPLEX(X, A)

#define SYSTOLE_TYPES_MASK_DISTINCT(X, A) \
  SYSTOLE_TYPES_BITWISE_DISTINCT(X, A) X(A, unsigned char, uchar) X(A, unsigned short, ushort) \
  X(A, int8_t, int8) X(A, int16_t, int16)
#define SYSTOLE_TYPES_MASK(X, A) \
  SYSTOLE_TYPES_MASK_DISTINCT(X, A) X(A, uint8_t, uint8) X(A, uint16_t, uint16) \
  X(A, uint32_t, uint32) X(A, uint64_t, uint64) X(A, size_t, size)

/* The types of deprecated routines. */
#define SYSTOLE_TYPES_OLD_INTEGER(X, A) SYSTOLE_TYPES_SIGNED(X, A) X(A, short, short)
#define SYSTOLE_TYPES_OLD_REAL(X, A) \
  SYSTOLE_TYPES_OLD_INTEGER(X, A) SYSTOLE_TYPES_FLOAT(X, A) X(A, long double, longdouble)

/* Routines such as shmem_put32 move untyped elements of a given width. */
typedef struct { uint64_t halves[2]; } systole_bits128_t;
#define SYSTOLE_WIDTHS_OLD(X, A) X(A, uint32_t, 32) X(A, uint64_t, 64)
#define SYSTOLE_WIDTHS(X, A) \
  X(A, uint8_t, 8) X(A, uint16_t, 16) SYSTOLE_WIDTHS_OLD(X, A) X(A, systole_bits128_t, 128)

/* ---- Put and get: each also has a shmem_ctx_ form. P is the type pointed to. ---- */

#define SYSTOLE_FN_COPY(F, NAME, GENERIC, T, P) \
  F(void, NAME, GENERIC, T, (P* dest, const P* source, size_t nelems, int pe), \
    (dest, source, nelems, pe))
#define SYSTOLE_FN_SIGNAL(F, NAME, GENERIC, T, P) \
  F(void, NAME, GENERIC, T, (P* dest, const P* source, size_t nelems, uint64_t* sig_addr, \
    uint64_t signal, int sig_op, int pe), (dest, source, nelems, sig_addr, signal, sig_op, pe))
#define SYSTOLE_FN_STRIDED(F, NAME, GENERIC, T, P) \
  F(void, NAME, GENERIC, T, (P* dest, const P* source, ptrdiff_t dst, ptrdiff_t sst, \
    size_t nelems, int pe), (dest, source, dst, sst, nelems, pe))
#define SYSTOLE_FN_BLOCKS(F, NAME, GENERIC, T, P) \
  F(void, NAME, GENERIC, T, (P* dest, const P* source, ptrdiff_t dst, ptrdiff_t sst, \
    size_t bsize, size_t nblocks, int pe), (dest, source, dst, sst, bsize, nblocks, pe))

#define SYSTOLE_FNS_RMA(F, T, N) \
  F(void, N##_p, p, T, (T* dest, T value, int pe), (dest, value, pe)) \
  F(T, N##_g, g, T, (const T* source, int pe), (source, pe)) \
  SYSTOLE_FN_COPY(F, N##_put, put, T, T) \
  SYSTOLE_FN_COPY(F, N##_get, get, T, T) \
  SYSTOLE_FN_COPY(F, N##_put_nbi, put_nbi, T, T) \
  SYSTOLE_FN_COPY(F, N##_get_nbi, get_nbi, T, T) \
  SYSTOLE_FN_SIGNAL(F, N##_put_signal, put_signal, T, T) \
  SYSTOLE_FN_SIGNAL(F, N##_put_signal_nbi, put_signal_nbi, T, T) \
  SYSTOLE_FN_STRIDED(F, N##_iput, iput, T, T) \
  SYSTOLE_FN_STRIDED(F, N##_iget, iget, T, T) \
  SYSTOLE_FN_BLOCKS(F, N##_ibput, ibput, T, T) \
  SYSTOLE_FN_BLOCKS(F, N##_ibget, ibget, T, T)

#define SYSTOLE_FNS_RMA_UNTYPED(F, T, W) \
  SYSTOLE_FN_COPY(F, put##W, put, T, void) \
  SYSTOLE_FN_COPY(F, get##W, get, T, void) \
  SYSTOLE_FN_COPY(F, put##W##_nbi, put_nbi, T, void) \
  SYSTOLE_FN_COPY(F, get##W##_nbi, get_nbi, T, void) \
  SYSTOLE_FN_SIGNAL(F, put##W##_signal, put_signal, T, void) \
  SYSTOLE_FN_SIGNAL(F, put##W##_signal_nbi, put_signal_nbi, T, void)

#define SYSTOLE_FNS_STRIDED_UNTYPED(F, T, W) \
  SYSTOLE_FN_STRIDED(F, iput##W, iput, T, void) \
  SYSTOLE_FN_STRIDED(F, iget##W, iget, T, void) \
  SYSTOLE_FN_BLOCKS(F, ibput##W, ibput, T, void) \
  SYSTOLE_FN_BLOCKS(F, ibget##W, ibget, T, void)

#define SYSTOLE_ALL_RMA(F) \
  SYSTOLE_TYPES_RMA(SYSTOLE_FNS_RMA, F) \
  SYSTOLE_WIDTHS(SYSTOLE_FNS_RMA_UNTYPED, F) SYSTOLE_FNS_RMA_UNTYPED(F, uint8_t, mem) \
  SYSTOLE_WIDTHS(SYSTOLE_FNS_STRIDED_UNTYPED, F)

/* ---- Atomics: each but the deprecated ones also has a shmem_ctx_ form. ---- */

#define SYSTOLE_FN_UPDATE(F, R, NAME, GENERIC, T) \
  F(R, NAME, GENERIC, T, (T* dest, T value, int pe), (dest, value, pe))
#define SYSTOLE_FN_UPDATE_NBI(F, NAME, GENERIC, T) \
  F(void, NAME, GENERIC, T, (T* fetch, T* dest, T value, int pe), (fetch, dest, value, pe))

#define SYSTOLE_FNS_AMO(F, T, N) \
  F(T, N##_atomic_compare_swap, atomic_compare_swap, T, (T* dest, T cond, T value, int pe), \
    (dest, cond, value, pe)) \
  F(void, N##_atomic_compare_swap_nbi, atomic_compare_swap_nbi, T, \
    (T* fetch, T* dest, T cond, T value, int pe), (fetch, dest, cond, value, pe)) \
  F(void, N##_atomic_inc, atomic_inc, T, (T* dest, int pe), (dest, pe)) \
  F(T, N##_atomic_fetch_inc, atomic_fetch_inc, T, (T* dest, int pe), (dest, pe)) \
  F(void, N##_atomic_fetch_inc_nbi, atomic_fetch_inc_nbi, T, (T* fetch, T* dest, int pe), \
    (fetch, dest, pe)) \
  SYSTOLE_FN_UPDATE(F, void, N##_atomic_add, atomic_add, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_atomic_fetch_add, atomic_fetch_add, T) \
  SYSTOLE_FN_UPDATE_NBI(F, N##_atomic_fetch_add_nbi, atomic_fetch_add_nbi, T)

#define SYSTOLE_FNS_EXTENDED(F, T, N) \
  F(T, N##_atomic_fetch, atomic_fetch, T, (const T* source, int pe), (source, pe)) \
  F(void, N##_atomic_fetch_nbi, atomic_fetch_nbi, T, (T* fetch, const T* source, int pe), \
    (fetch, source, pe)) \
  SYSTOLE_FN_UPDATE(F, void, N##_atomic_set, atomic_set, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_atomic_swap, atomic_swap, T) \
  SYSTOLE_FN_UPDATE_NBI(F, N##_atomic_swap_nbi, atomic_swap_nbi, T)

#define SYSTOLE_FNS_BITWISE(F, T, N) \
  SYSTOLE_FN_UPDATE(F, void, N##_atomic_and, atomic_and, T) \
  SYSTOLE_FN_UPDATE(F, void, N##_atomic_or, atomic_or, T) \
  SYSTOLE_FN_UPDATE(F, void, N##_atomic_xor, atomic_xor, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_atomic_fetch_and, atomic_fetch_and, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_atomic_fetch_or, atomic_fetch_or, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_atomic_fetch_xor, atomic_fetch_xor, T) \
  SYSTOLE_FN_UPDATE_NBI(F, N##_atomic_fetch_and_nbi, atomic_fetch_and_nbi, T) \
  SYSTOLE_FN_UPDATE_NBI(F, N##_atomic_fetch_or_nbi, atomic_fetch_or_nbi, T) \
  SYSTOLE_FN_UPDATE_NBI(F, N##_atomic_fetch_xor_nbi, atomic_fetch_xor_nbi, T)

#define SYSTOLE_ALL_AMO(F) \
  SYSTOLE_TYPES_AMO(SYSTOLE_FNS_AMO, F) SYSTOLE_TYPES_EXTENDED(SYSTOLE_FNS_EXTENDED, F) \
  SYSTOLE_TYPES_BITWISE(SYSTOLE_FNS_BITWISE, F)

#define SYSTOLE_FNS_OLD_AMO(F, T, N) \
  F(T, N##_cswap, cswap, T, (T* dest, T cond, T value, int pe), (dest, cond, value, pe)) \
  F(void, N##_inc, inc, T, (T* dest, int pe), (dest, pe)) \
  F(T, N##_finc, finc, T, (T* dest, int pe), (dest, pe)) \
  SYSTOLE_FN_UPDATE(F, void, N##_add, add, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_fadd, fadd, T)

#define SYSTOLE_FNS_OLD_EXTENDED(F, T, N) \
  F(T, N##_fetch, fetch, T, (const T* source, int pe), (source, pe)) \
  SYSTOLE_FN_UPDATE(F, void, N##_set, set, T) \
  SYSTOLE_FN_UPDATE(F, T, N##_swap, swap, T)

/* The specification has these for fewer types, but programs use them on all. */
#define SYSTOLE_ALL_OLD_AMO(F) \
  SYSTOLE_TYPES_AMO(SYSTOLE_FNS_OLD_AMO, F) SYSTOLE_TYPES_EXTENDED(SYSTOLE_FNS_OLD_EXTENDED, F)

/* ---- Wait and test ---- */

#define SYSTOLE_FNS_WAIT_UNTIL(F, T, N) \
  F(void, N##_wait_until, wait_until, T, (T* ivar, int cmp, T cmp_value), (ivar, cmp, cmp_value))
#define SYSTOLE_FNS_TEST(F, T, N) \
  F(int, N##_test, test, T, (T* ivar, int cmp, T cmp_value), (ivar, cmp, cmp_value))
#define SYSTOLE_FNS_OLD_WAIT(F, T, N) \
  F(void, N##_wait, wait, T, (T* ivar, T cmp_value), (ivar, cmp_value))

#define SYSTOLE_FN_SET(F, R, NAME, GENERIC, T) \
  F(R, NAME, GENERIC, T, (T* ivars, size_t nelems, const int* status, int cmp, T cmp_value), \
    (ivars, nelems, status, cmp, cmp_value)) \
  F(R, NAME##_vector, GENERIC##_vector, T, (T* ivars, size_t nelems, const int* status, int cmp, \
    const T* cmp_values), (ivars, nelems, status, cmp, cmp_values))
#define SYSTOLE_FN_SOME(F, NAME, GENERIC, T) \
  F(size_t, NAME, GENERIC, T, (T* ivars, size_t nelems, size_t* indices, const int* status, \
    int cmp, T cmp_value), (ivars, nelems, indices, status, cmp, cmp_value)) \
  F(size_t, NAME##_vector, GENERIC##_vector, T, (T* ivars, size_t nelems, size_t* indices, \
    const int* status, int cmp, const T* cmp_values), \
    (ivars, nelems, indices, status, cmp, cmp_values))

#define SYSTOLE_FNS_WAIT_SET(F, T, N) \
  SYSTOLE_FN_SET(F, void, N##_wait_until_all, wait_until_all, T) \
  SYSTOLE_FN_SET(F, size_t, N##_wait_until_any, wait_until_any, T) \
  SYSTOLE_FN_SOME(F, N##_wait_until_some, wait_until_some, T) \
  SYSTOLE_FN_SET(F, int, N##_test_all, test_all, T) \
  SYSTOLE_FN_SET(F, size_t, N##_test_any, test_any, T) \
  SYSTOLE_FN_SOME(F, N##_test_some, test_some, T)

#define SYSTOLE_ALL_WAIT(F) \
  SYSTOLE_TYPES_WAIT(SYSTOLE_FNS_WAIT_UNTIL, F) SYSTOLE_TYPES_WAIT(SYSTOLE_FNS_TEST, F) \
  SYSTOLE_TYPES_WAIT(SYSTOLE_FNS_WAIT_SET, F) SYSTOLE_TYPES_OLD_INTEGER(SYSTOLE_FNS_OLD_WAIT, F)

/* ---- Collectives on teams ---- */

#define SYSTOLE_FN_TEAM(F, NAME, GENERIC, T, P) \
  F(int, NAME, GENERIC, T, (shmem_team_t team, P* dest, const P* source, size_t nelems), \
    (team, dest, source, nelems))

#define SYSTOLE_FNS_MOVE_NAMED(F, T, P, BROADCAST, COLLECT, FCOLLECT, ALLTOALL, ALLTOALLS) \
  F(int, BROADCAST, broadcast, T, (shmem_team_t team, P* dest, const P* source, size_t nelems, \
    int PE_root), (team, dest, source, nelems, PE_root)) \
  SYSTOLE_FN_TEAM(F, COLLECT, collect, T, P) \
  SYSTOLE_FN_TEAM(F, FCOLLECT, fcollect, T, P) \
  SYSTOLE_FN_TEAM(F, ALLTOALL, alltoall, T, P) \
  F(int, ALLTOALLS, alltoalls, T, (shmem_team_t team, P* dest, const P* source, ptrdiff_t dst, \
    ptrdiff_t sst, size_t nelems), (team, dest, source, dst, sst, nelems))
#define SYSTOLE_FNS_MOVE(F, T, N) \
  SYSTOLE_FNS_MOVE_NAMED(F, T, T, N##_broadcast, N##_collect, N##_fcollect, N##_alltoall, \
                         N##_alltoalls)

#define SYSTOLE_FNS_MASK(F, T, N) \
  SYSTOLE_FN_TEAM(F, N##_and_reduce, and_reduce, T, T) \
  SYSTOLE_FN_TEAM(F, N##_or_reduce, or_reduce, T, T) \
  SYSTOLE_FN_TEAM(F, N##_xor_reduce, xor_reduce, T, T)
#define SYSTOLE_FNS_ORDER(F, T, N) \
  SYSTOLE_FN_TEAM(F, N##_max_reduce, max_reduce, T, T) \
  SYSTOLE_FN_TEAM(F, N##_min_reduce, min_reduce, T, T)
#define SYSTOLE_FNS_SUM(F, T, N) \
  SYSTOLE_FN_TEAM(F, N##_sum_reduce, sum_reduce, T, T) \
  SYSTOLE_FN_TEAM(F, N##_prod_reduce, prod_reduce, T, T) \
  SYSTOLE_FN_TEAM(F, N##_sum_inscan, sum_inscan, T, T) \
  SYSTOLE_FN_TEAM(F, N##_sum_exscan, sum_exscan, T, T)

#define SYSTOLE_ALL_TEAM(F) \
  SYSTOLE_TYPES_RMA(SYSTOLE_FNS_MOVE, F) \
  SYSTOLE_FNS_MOVE_NAMED(F, uint8_t, void, broadcastmem, collectmem, fcollectmem, alltoallmem, \
                         alltoallsmem) \
  SYSTOLE_TYPES_MASK(SYSTOLE_FNS_MASK, F) SYSTOLE_TYPES_RMA(SYSTOLE_FNS_ORDER, F) \
  SYSTOLE_TYPES_SUM(SYSTOLE_FNS_SUM, F)

/* ---- Collectives on active sets (deprecated) ---- */

#define SYSTOLE_SET_PARAMETERS int PE_start, int logPE_stride, int PE_size, long* pSync
#define SYSTOLE_SET_ARGUMENTS {PE_start, logPE_stride, PE_size, pSync}

#define SYSTOLE_FN_ACTIVE(F, NAME, GENERIC, T) \
  F(void, NAME, GENERIC, T, (void* dest, const void* source, size_t nelems, \
    SYSTOLE_SET_PARAMETERS), (SYSTOLE_SET_ARGUMENTS, dest, source, nelems))
#define SYSTOLE_FNS_ACTIVE(F, T, W) \
  F(void, broadcast##W, broadcast, T, (void* dest, const void* source, size_t nelems, \
    int PE_root, SYSTOLE_SET_PARAMETERS), (SYSTOLE_SET_ARGUMENTS, dest, source, nelems, PE_root)) \
  SYSTOLE_FN_ACTIVE(F, collect##W, collect, T) \
  SYSTOLE_FN_ACTIVE(F, fcollect##W, fcollect, T) \
  SYSTOLE_FN_ACTIVE(F, alltoall##W, alltoall, T) \
  F(void, alltoalls##W, alltoalls, T, (void* dest, const void* source, ptrdiff_t dst, \
    ptrdiff_t sst, size_t nelems, SYSTOLE_SET_PARAMETERS), \
    (SYSTOLE_SET_ARGUMENTS, dest, source, dst, sst, nelems))

#define SYSTOLE_FN_TO_ALL(F, NAME, GENERIC, T) \
  F(void, NAME, GENERIC, T, (T* dest, const T* source, int nreduce, int PE_start, \
    int logPE_stride, int PE_size, T* pWrk, long* pSync), \
    (SYSTOLE_SET_ARGUMENTS, dest, source, nreduce, pWrk))
#define SYSTOLE_FNS_OLD_MASK(F, T, N) \
  SYSTOLE_FN_TO_ALL(F, N##_and_to_all, and_to_all, T) \
  SYSTOLE_FN_TO_ALL(F, N##_or_to_all, or_to_all, T) \
  SYSTOLE_FN_TO_ALL(F, N##_xor_to_all, xor_to_all, T)
#define SYSTOLE_FNS_OLD_ORDER(F, T, N) \
  SYSTOLE_FN_TO_ALL(F, N##_max_to_all, max_to_all, T) \
  SYSTOLE_FN_TO_ALL(F, N##_min_to_all, min_to_all, T)
#define SYSTOLE_FNS_OLD_SUM(F, T, N) \
  SYSTOLE_FN_TO_ALL(F, N##_sum_to_all, sum_to_all, T) \
  SYSTOLE_FN_TO_ALL(F, N##_prod_to_all, prod_to_all, T)

#define SYSTOLE_ALL_ACTIVE(F) \
  SYSTOLE_WIDTHS_OLD(SYSTOLE_FNS_ACTIVE, F) \
  SYSTOLE_TYPES_OLD_INTEGER(SYSTOLE_FNS_OLD_MASK, F) \
  SYSTOLE_TYPES_OLD_REAL(SYSTOLE_FNS_OLD_ORDER, F) \
  SYSTOLE_TYPES_OLD_REAL(SYSTOLE_FNS_OLD_SUM, F) SYSTOLE_TYPES_COMPLEX(SYSTOLE_FNS_OLD_SUM, F)

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
