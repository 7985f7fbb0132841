/* Every type-generic routine on every type that it takes, for generics.c and overloads.cpp.
 *
 * A choice of the wrong type does not compile, so each call only has to show which operation ran.
 * The types are listed again here because the generic macros expand the library's lists, which
 * cannot be expanded inside themselves. */
#ifndef SYSTOLE_TEST_GENERIC_CHECKS_H
#define SYSTOLE_TEST_GENERIC_CHECKS_H

#include "check.h"

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and parts of calls */

#define SIGNED_TYPES(X) X(int, int) X(long, long) X(long long, longlong)
#define UNSIGNED_TYPES(X) X(unsigned, uint) X(unsigned long, ulong) X(unsigned long long, ulonglong)
#define FLOAT_TYPES(X) X(float, float) X(double, double)
#define AMO_TYPES(X) SIGNED_TYPES(X) UNSIGNED_TYPES(X)
#define BITWISE_TYPES(X) UNSIGNED_TYPES(X) X(int32_t, int32) X(int64_t, int64)
#define MASK_TYPES(X) \
  BITWISE_TYPES(X) X(int8_t, int8) X(uint8_t, uint8) X(int16_t, int16) X(uint16_t, uint16)
#define WAIT_TYPES(X) AMO_TYPES(X) X(short, short) X(unsigned short, ushort)
#define RMA_TYPES(X) \
  WAIT_TYPES(X) FLOAT_TYPES(X) X(long double, longdouble) X(char, char) X(signed char, schar) \
  X(unsigned char, uchar)

/* Point-to-point calls go to this PE itself: `me` in the world, and 0 in the context's team. */
static int me, n;
static shmem_ctx_t own;
static uint64_t signalled;

#define WITHOUT(ROUTINE, ...) ROUTINE(__VA_ARGS__, me)
#define WITH(ROUTINE, ...) ROUTINE(own, __VA_ARGS__, 0)

static inline void settle(void) {
  shmem_quiet();
  shmem_ctx_quiet(own);
}

/* An array of single digits, read as one decimal number. */
#define DIGITS(a) (settle(), 1000 * (int)a[0] + 100 * (int)a[1] + 10 * (int)a[2] + (int)a[3])

#define RMA(T, CALL) { \
  static T remote[4]; \
  const T given[4] = {1, 2, 3, 4}; \
  T got[4] = {0, 0, 0, 0}; \
  CALL(shmem_put, remote, given, 4); CHECK(DIGITS(remote) == 1234); \
  CALL(shmem_get, got, remote, 3); CHECK(DIGITS(got) == 1230); \
  CALL(shmem_p, remote, 9); CHECK(DIGITS(remote) == 9234); \
  CHECK(CALL(shmem_g, (const T*)remote) == 9); \
  CALL(shmem_put_nbi, remote + 2, given, 2); CHECK(DIGITS(remote) == 9212); \
  CALL(shmem_get_nbi, got, remote, 4); CHECK(DIGITS(got) == 9212); \
  CALL(shmem_iput, remote, given, 3, 2, 2); CHECK(DIGITS(remote) == 1213); \
  CALL(shmem_iget, got, remote, 1, 3, 2); CHECK(DIGITS(got) == 1312); \
  CALL(shmem_ibput, remote, given, 3, 3, 3, 1); CHECK(DIGITS(remote) == 1233); \
  CALL(shmem_ibget, got, remote, 2, 2, 2, 2); CHECK(DIGITS(got) == 1233); \
  CALL(shmem_put_signal, remote, given + 2, 2, &signalled, 5, SHMEM_SIGNAL_SET); \
  CHECK(DIGITS(remote) == 3433 && signalled == 5); \
  CALL(shmem_put_signal_nbi, remote + 2, given, 2, &signalled, 2, SHMEM_SIGNAL_ADD); \
  CHECK(DIGITS(remote) == 3412 && signalled == 7); \
}

/* Each starts from a word that holds 12. */
#define LEAVES(AFTER, CALL) word = 12; CALL; settle(); CHECK(word == AFTER);
#define RETURNS(AFTER, CALL) LEAVES(AFTER, got = CALL) CHECK(got == 12);
#define FETCHES(AFTER, CALL) got = 0; LEAVES(AFTER, CALL) CHECK(got == 12);

#define UPDATE(CALL, OP, AFTER) \
  LEAVES(AFTER, CALL(shmem_atomic##OP, &word, 10)) \
  RETURNS(AFTER, CALL(shmem_atomic_fetch##OP, &word, 10)) \
  FETCHES(AFTER, CALL(shmem_atomic_fetch##OP##_nbi, &got, &word, 10))

#define AMO(T, CALL) { \
  static T word, got; \
  RETURNS(5, CALL(shmem_atomic_compare_swap, &word, 12, 5)) \
  FETCHES(5, CALL(shmem_atomic_compare_swap_nbi, &got, &word, 12, 5)) \
  LEAVES(13, CALL(shmem_atomic_inc, &word)) \
  RETURNS(13, CALL(shmem_atomic_fetch_inc, &word)) \
  FETCHES(13, CALL(shmem_atomic_fetch_inc_nbi, &got, &word)) \
  UPDATE(CALL, _add, 22) \
}

#define EXTENDED(T, CALL) { \
  static T word, got; \
  RETURNS(12, CALL(shmem_atomic_fetch, (const T*)&word)) \
  FETCHES(12, CALL(shmem_atomic_fetch_nbi, &got, &word)) \
  LEAVES(5, CALL(shmem_atomic_set, &word, 5)) \
  RETURNS(5, CALL(shmem_atomic_swap, &word, 5)) \
  FETCHES(5, CALL(shmem_atomic_swap_nbi, &got, &word, 5)) \
}

#define BITWISE(T, CALL) { \
  static T word, got; \
  UPDATE(CALL, _and, 8) UPDATE(CALL, _or, 14) UPDATE(CALL, _xor, 6) \
}

#define OLD_AMO(T) \
  static T word, got; \
  RETURNS(5, shmem_cswap(&word, 12, 5, me)) \
  LEAVES(13, shmem_inc(&word, me)) \
  RETURNS(13, shmem_finc(&word, me)) \
  LEAVES(22, shmem_add(&word, 10, me)) \
  RETURNS(22, shmem_fadd(&word, 10, me))

#define OLD_EXTENDED(T) \
  static T word, got; \
  RETURNS(12, shmem_fetch(&word, me)) \
  LEAVES(5, shmem_set(&word, 5, me)) \
  RETURNS(5, shmem_swap(&word, 5, me))

#define WAIT(T) \
  static T v[3] = {1, 5, 3}; \
  const T limits[3] = {1, 5, 2}; \
  size_t found[3] = {0, 0, 0}; \
  shmem_wait_until(v, SHMEM_CMP_EQ, 1); \
  shmem_wait_until_all(v, 3, NULL, SHMEM_CMP_GT, 0); \
  shmem_wait_until_all_vector(v, 3, NULL, SHMEM_CMP_GE, limits); \
  CHECK(shmem_wait_until_any(v, 3, NULL, SHMEM_CMP_GT, 4) == 1); \
  CHECK(shmem_wait_until_any_vector(v, 3, NULL, SHMEM_CMP_GT, limits) == 2); \
  CHECK(shmem_wait_until_some(v, 3, found, NULL, SHMEM_CMP_GT, 4) == 1 && found[0] == 1); \
  CHECK(shmem_wait_until_some_vector(v, 3, found, NULL, SHMEM_CMP_EQ, limits) == 2); \
  CHECK(shmem_test(v, SHMEM_CMP_EQ, 1) == 1 && shmem_test(v, SHMEM_CMP_EQ, 2) == 0); \
  CHECK(shmem_test_all(v, 3, NULL, SHMEM_CMP_GT, 0) == 1); \
  CHECK(shmem_test_all_vector(v, 3, NULL, SHMEM_CMP_GT, limits) == 0); \
  CHECK(shmem_test_any(v, 3, NULL, SHMEM_CMP_GT, 5) == SIZE_MAX); \
  CHECK(shmem_test_any_vector(v, 3, NULL, SHMEM_CMP_LT, limits) == SIZE_MAX); \
  CHECK(shmem_test_some(v, 3, found, NULL, SHMEM_CMP_GT, 5) == 0); \
  CHECK(shmem_test_some_vector(v, 3, found, NULL, SHMEM_CMP_LT, limits) == 0);

/* The collectives need three PEs. Afterwards, element `INDEX` of dest must hold `WANTED`. */
#define GIVES(INDEX, WANTED, ROUTINE, ...) \
  shmem_sync(SHMEM_TEAM_WORLD); \
  CHECK(ROUTINE(SHMEM_TEAM_WORLD, dest, source, __VA_ARGS__) == 0 && dest[INDEX] == (WANTED));

#define MOVES(T) \
  static T source[3], dest[6]; \
  for (int i = 0; i < 3; i++) source[i] = (T)(10 * me + i + 1); \
  GIVES(1, 22, shmem_broadcast, 2, 2) \
  GIVES(2, 22, shmem_collect, me) \
  GIVES(2, 21, shmem_fcollect, 1) \
  GIVES(1, (T)(11 + me), shmem_alltoall, 1) \
  GIVES(4, (T)(21 + me), shmem_alltoalls, 2, 1, 1) \
  GIVES(1, 22, shmem_max_reduce, 2) \
  GIVES(1, 2, shmem_min_reduce, 2)

#define SUMS(T) \
  static T source[1], dest[1]; \
  source[0] = (T)(2 + me); \
  GIVES(0, 9, shmem_sum_reduce, 1) \
  GIVES(0, 24, shmem_prod_reduce, 1) \
  GIVES(0, (T)(me == 0 ? 2 : me == 1 ? 5 : 9), shmem_sum_inscan, 1) \
  GIVES(0, (T)(me == 0 ? 0 : me == 1 ? 2 : 5), shmem_sum_exscan, 1)

#define MASKS(T) \
  static T source[1], dest[1]; \
  source[0] = (T)(me == 0 ? 12 : me == 1 ? 11 : 9); \
  GIVES(0, 8, shmem_and_reduce, 1) \
  GIVES(0, 15, shmem_or_reduce, 1) \
  GIVES(0, 14, shmem_xor_reduce, 1)

/* A function for each, so that a failed check names the type. */
#define DEFINE_rma(T, N) static void rma_##N(void) { RMA(T, WITHOUT) RMA(T, WITH) }
#define DEFINE_amo(T, N) static void amo_##N(void) { AMO(T, WITHOUT) AMO(T, WITH) }
#define DEFINE_extended(T, N) \
  static void extended_##N(void) { EXTENDED(T, WITHOUT) EXTENDED(T, WITH) }
#define DEFINE_bitwise(T, N) static void bitwise_##N(void) { BITWISE(T, WITHOUT) BITWISE(T, WITH) }
#define DEFINE_old_amo(T, N) static void old_amo_##N(void) { OLD_AMO(T) }
#define DEFINE_old_extended(T, N) static void old_extended_##N(void) { OLD_EXTENDED(T) }
#define DEFINE_wait(T, N) static void wait_##N(void) { WAIT(T) }
#define DEFINE_moves(T, N) static void moves_##N(void) { MOVES(T) }
#define DEFINE_sums(T, N) static void sums_##N(void) { SUMS(T) }
#define DEFINE_masks(T, N) static void masks_##N(void) { MASKS(T) }

#define RUN_rma(T, N) rma_##N();
#define RUN_amo(T, N) amo_##N();
#define RUN_extended(T, N) extended_##N();
#define RUN_bitwise(T, N) bitwise_##N();
#define RUN_old_amo(T, N) old_amo_##N();
#define RUN_old_extended(T, N) old_extended_##N();
#define RUN_wait(T, N) wait_##N();
#define RUN_moves(T, N) moves_##N();
#define RUN_sums(T, N) sums_##N();
#define RUN_masks(T, N) masks_##N();

#define FAMILIES(DO) \
  RMA_TYPES(DO##_rma) AMO_TYPES(DO##_amo) AMO_TYPES(DO##_extended) FLOAT_TYPES(DO##_extended) \
  BITWISE_TYPES(DO##_bitwise) SIGNED_TYPES(DO##_old_amo) SIGNED_TYPES(DO##_old_extended) \
  FLOAT_TYPES(DO##_old_extended) WAIT_TYPES(DO##_wait) RMA_TYPES(DO##_moves) RMA_TYPES(DO##_sums) \
  DO##_sums(systole_complexf_t, complexf) DO##_sums(systole_complexd_t, complexd) \
  MASK_TYPES(DO##_masks)

/* NOLINTEND(bugprone-macro-parentheses) */
/* clang-format on */

FAMILIES(DEFINE)

/* These choose by whether the first argument is a context, or a team. */
static void check_untyped_generics(void) {
  static long sync_array[SHMEM_SYNC_SIZE];
  WITHOUT(shmem_signal_set, &signalled, 1);
  settle();
  WITH(shmem_signal_add, &signalled, 10);
  settle();
  CHECK(signalled == 11);
  WITH(shmem_signal_set, &signalled, 2);
  settle();
  WITHOUT(shmem_signal_add, &signalled, 20);
  settle();
  shmem_sync(0, 0, n, sync_array);
  CHECK(shmem_g(&signalled, (me + 1) % n) == 22);
  CHECK(shmem_sync(SHMEM_TEAM_WORLD) == 0);
}

static void check_generics(void) {
  me = shmem_my_pe();
  n = shmem_n_pes();
  CHECK(n == 3);
  shmem_team_t alone = SHMEM_TEAM_INVALID;
  shmem_team_t all = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &alone, NULL, 0, &all) == 0);
  CHECK(shmem_team_create_ctx(alone, 0, &own) == 0);
  FAMILIES(RUN)
  check_untyped_generics();
  shmem_ctx_destroy(own);
}

#endif
