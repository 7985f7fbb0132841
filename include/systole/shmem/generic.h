/* The type-generic routines of C11. Included by shmem.h. */
#ifndef SYSTOLE_SHMEM_GENERIC_H
#define SYSTOLE_SHMEM_GENERIC_H

#include <systole/shmem/tables.h>

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */

#define SYSTOLE_FIRST(first, ...) (first)
#define SYSTOLE_SECOND(first, second, ...) (second)

/* Chosen when no routine takes the pointer's type. It has no parameters, so the call fails to
 * compile, with this name in the message. */
void shmem_no_routine_for_this_type(void);

#define SYSTOLE_CASE(SUFFIX, T, N) \
  T*: shmem_##N##SUFFIX, const T*: shmem_##N##SUFFIX, volatile T*: shmem_##N##SUFFIX,
#define SYSTOLE_CTX_CASE(SUFFIX, T, N) \
  T*: shmem_ctx_##N##SUFFIX, const T*: shmem_ctx_##N##SUFFIX, volatile T*: shmem_ctx_##N##SUFFIX,
#define SYSTOLE_CHOOSE(POINTER, TYPES, CASE, SUFFIX) \
  _Generic(POINTER, TYPES(CASE, SUFFIX) default: shmem_no_routine_for_this_type)

/* By the first argument; by the one after the team; by the one after an optional context. */
#define SYSTOLE_PLAIN(TYPES, SUFFIX, ...) \
  SYSTOLE_CHOOSE(SYSTOLE_FIRST(__VA_ARGS__, 0), TYPES, SYSTOLE_CASE, SUFFIX)(__VA_ARGS__)
#define SYSTOLE_ON_TEAM(TYPES, SUFFIX, ...) \
  SYSTOLE_CHOOSE(SYSTOLE_SECOND(__VA_ARGS__, 0), TYPES, SYSTOLE_CASE, SUFFIX)(__VA_ARGS__)
#define SYSTOLE_ON_CTX(TYPES, SUFFIX, ...) \
  _Generic(SYSTOLE_FIRST(__VA_ARGS__, 0), \
    shmem_ctx_t: SYSTOLE_CHOOSE(SYSTOLE_SECOND(__VA_ARGS__, 0), TYPES, SYSTOLE_CTX_CASE, SUFFIX), \
    TYPES(SYSTOLE_CASE, SUFFIX) default: shmem_no_routine_for_this_type)(__VA_ARGS__)

#define shmem_p(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _p, __VA_ARGS__)
#define shmem_g(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _g, __VA_ARGS__)
#define shmem_put(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _put, __VA_ARGS__)
#define shmem_get(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _get, __VA_ARGS__)
#define shmem_put_nbi(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _get_nbi, __VA_ARGS__)
#define shmem_put_signal(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _put_signal_nbi, __VA_ARGS__)
#define shmem_iput(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _iput, __VA_ARGS__)
#define shmem_iget(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _iget, __VA_ARGS__)
#define shmem_ibput(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _ibput, __VA_ARGS__)
#define shmem_ibget(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_RMA_DISTINCT, _ibget, __VA_ARGS__)

#define shmem_atomic_compare_swap(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_AMO_DISTINCT, _atomic_fetch_add_nbi, __VA_ARGS__)

#define shmem_atomic_fetch(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_EXTENDED_DISTINCT, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_EXTENDED_DISTINCT, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_EXTENDED_DISTINCT, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_EXTENDED_DISTINCT, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_EXTENDED_DISTINCT, _atomic_swap_nbi, __VA_ARGS__)

#define shmem_atomic_and(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_and, __VA_ARGS__)
#define shmem_atomic_or(...) SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_or, __VA_ARGS__)
#define shmem_atomic_xor(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) \
  SYSTOLE_ON_CTX(SYSTOLE_TYPES_BITWISE_DISTINCT, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_cswap(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_AMO_DISTINCT, _cswap, __VA_ARGS__)
#define shmem_inc(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_AMO_DISTINCT, _inc, __VA_ARGS__)
#define shmem_finc(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_AMO_DISTINCT, _finc, __VA_ARGS__)
#define shmem_add(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_AMO_DISTINCT, _add, __VA_ARGS__)
#define shmem_fadd(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_AMO_DISTINCT, _fadd, __VA_ARGS__)

#define shmem_fetch(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_EXTENDED_DISTINCT, _fetch, __VA_ARGS__)
#define shmem_set(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_EXTENDED_DISTINCT, _set, __VA_ARGS__)
#define shmem_swap(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_EXTENDED_DISTINCT, _swap, __VA_ARGS__)

#define shmem_wait_until(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_any(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_some(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test, __VA_ARGS__)
#define shmem_test_all(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test_all, __VA_ARGS__)
#define shmem_test_any(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test_any, __VA_ARGS__)
#define shmem_test_some(...) SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test_some, __VA_ARGS__)
#define shmem_test_all_vector(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test_all_vector, __VA_ARGS__)
#define shmem_test_any_vector(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test_any_vector, __VA_ARGS__)
#define shmem_test_some_vector(...) \
  SYSTOLE_PLAIN(SYSTOLE_TYPES_WAIT_DISTINCT, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _broadcast, __VA_ARGS__)
#define shmem_collect(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _collect, __VA_ARGS__)
#define shmem_fcollect(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_RMA_DISTINCT, _min_reduce, __VA_ARGS__)

#define shmem_and_reduce(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_MASK_DISTINCT, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_MASK_DISTINCT, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_MASK_DISTINCT, _xor_reduce, __VA_ARGS__)

#define shmem_sum_reduce(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_SUM_DISTINCT, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) \
  SYSTOLE_ON_TEAM(SYSTOLE_TYPES_SUM_DISTINCT, _prod_reduce, __VA_ARGS__)
#define shmem_sum_inscan(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_SUM_DISTINCT, _sum_inscan, __VA_ARGS__)
#define shmem_sum_exscan(...) SYSTOLE_ON_TEAM(SYSTOLE_TYPES_SUM_DISTINCT, _sum_exscan, __VA_ARGS__)

#define SYSTOLE_IF_FIRST_IS(T, THEN, ELSE, ...) \
  _Generic(SYSTOLE_FIRST(__VA_ARGS__, 0), T: THEN, default: ELSE)(__VA_ARGS__)
#define shmem_sync(...) SYSTOLE_IF_FIRST_IS(shmem_team_t, shmem_team_sync, shmem_sync, __VA_ARGS__)
#define shmem_signal_add(...) \
  SYSTOLE_IF_FIRST_IS(shmem_ctx_t, shmem_ctx_signal_add, shmem_signal_add, __VA_ARGS__)
#define shmem_signal_set(...) \
  SYSTOLE_IF_FIRST_IS(shmem_ctx_t, shmem_ctx_signal_set, shmem_signal_set, __VA_ARGS__)

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

#endif
