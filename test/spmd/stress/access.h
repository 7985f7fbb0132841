/* Puts, gets, atomics and locks. */
#ifndef SYSTOLE_TEST_STRESS_ACCESS_H
#define SYSTOLE_TEST_STRESS_ACCESS_H

#include "lane.h"

/* What puts send. It never changes, so it may be the source of any number of nonblocking ones. */
static unsigned char noise[2 * kLargest];

static _Alignas(8) unsigned char global_areas[kMostLanes][kMostPes * 2048];
static uint64_t digests[kMostLanes][kMostPes], arrived[kMostLanes];
static long locks[kMostLanes], guarded[kMostLanes];
/* All threads of all PEs contend for these two. */
static uint64_t next_ticket, added;

static unsigned char* remote(const Lane* lane, const Access* at) {
  return lane->areas[at->area] + (size_t)me * area_bytes[at->area] + at->offset;
}

static unsigned char* modelled(const Lane* lane, const Access* at) {
  return lane->model[at->area] + (size_t)at->pe * area_bytes[at->area] + at->offset;
}

static void verify_get(const Lane* lane, const Access* at, const unsigned char* got) {
  VERIFY(lane, memcmp(got, modelled(lane, at), at->bytes) == 0,
         "a get of %zu bytes at %zu in area %d of PE %d", at->bytes, at->offset, at->area, at->pe);
}

static void quiet(Lane* lane) {
  shmem_ctx_quiet(lane->ctx);
  for (int i = 0; i < lane->n_open; ++i) {
    if (lane->open[i].got) verify_get(lane, &lane->open[i], lane->open[i].got);
  }
  lane->n_open = 0;
  lane->landed = 0;
}

/* Does no more than the specification demands before this access. */
static void order(Lane* lane, const Access* next, bool is_get) {
  bool fence = false;
  for (int i = 0; i < lane->n_open; ++i) {
    const Access* old = &lane->open[i];
    if (old->pe != next->pe || old->area != next->area ||
        old->offset >= next->offset + next->bytes || next->offset >= old->offset + old->bytes) {
      continue;
    }
    if (is_get != (old->got != NULL)) {
      quiet(lane);
      return;
    }
    fence |= !is_get && !old->fenced;
  }
  if (!fence) return;
  shmem_ctx_fence(lane->ctx);
  for (int i = 0; i < lane->n_open; ++i) lane->open[i].fenced = true;
}

static Access some_range(Lane* lane) {
  Access at = {.pe = (int)below(&lane->own, (size_t)pes), .area = (int)below(&lane->own, 2)};
  at.bytes = some_size(&lane->own, area_bytes[at.area]);
  /* Mostly near the start, so that accesses overlap. */
  at.offset = some_size(&lane->own, area_bytes[at.area] - at.bytes + 1) - 1;
  if (lane->landed + at.bytes > kLargest) quiet(lane);
  return at;
}

static void put(Lane* lane) {
  const Access at = some_range(lane);
  order(lane, &at, false);
  const unsigned char* source = noise + below(&lane->own, kLargest);
  unsigned char *dest = remote(lane, &at), *model = modelled(lane, &at);
  const size_t way = below(&lane->own, 4);
  if (way == 0) {
    const size_t block = some_size(&lane->own, at.bytes), stride = block + below(&lane->own, 9);
    const size_t count = 1 + (at.bytes - block) / stride % 64;
    shmem_ctx_ibput8(lane->ctx, dest, source, (ptrdiff_t)stride, (ptrdiff_t)block, block, count,
                     at.pe);
    for (size_t i = 0; i < count; ++i) memcpy(model + i * stride, source + i * block, block);
  } else if (way == 1) {
    shmem_ctx_putmem_nbi(lane->ctx, dest, source, at.bytes, at.pe);
  } else if (at.bytes == 1) {
    shmem_ctx_uchar_p(lane->ctx, dest, *source, at.pe);
  } else {
    unsigned char* copy = memcpy(lane->landing + lane->landed, source, at.bytes);
    shmem_ctx_putmem(lane->ctx, dest, copy, at.bytes, at.pe);
    memset(copy, 0, at.bytes); /* the source is free again */
  }
  if (way != 0) memcpy(model, source, at.bytes);
  lane->open[lane->n_open++] = at;
  ++lane->done[kPuts];
}

static void get(Lane* lane) {
  Access at = some_range(lane);
  order(lane, &at, true);
  unsigned char* dest = lane->landing + lane->landed;
  const size_t way = below(&lane->own, 3);
  if (way == 0) {
    const size_t stride = 1 + below(&lane->own, 9), count = 1 + (at.bytes - 1) / stride % 64;
    shmem_ctx_iget8(lane->ctx, dest, remote(lane, &at), 1, (ptrdiff_t)stride, count, at.pe);
    for (at.bytes = 1; dest < lane->landing + lane->landed + count; at.offset += stride) {
      verify_get(lane, &at, dest++);
    }
  } else if (way == 1) {
    shmem_ctx_getmem_nbi(lane->ctx, dest, remote(lane, &at), at.bytes, at.pe);
    at.got = dest;
    lane->landed += at.bytes;
    lane->open[lane->n_open++] = at;
  } else {
    shmem_ctx_getmem(lane->ctx, dest, remote(lane, &at), at.bytes, at.pe);
    verify_get(lane, &at, dest);
  }
  ++lane->done[kGets];
}

/* On a word that only this thread changes, so every result is known. */
static void own_atomic(Lane* lane) {
  const Access at = {.pe = (int)below(&lane->own, (size_t)pes),
                     .area = kAtomicWords,
                     .offset = 8 * below(&lane->own, area_bytes[kAtomicWords] / 8),
                     .bytes = 8};
  order(lane, &at, false);
  shmem_ctx_t ctx = lane->ctx;
  uint64_t *dest = (uint64_t*)remote(lane, &at), *model = (uint64_t*)modelled(lane, &at);
  const uint64_t old = *model, value = draw(&lane->own);
  uint64_t got = old;
  const size_t way = below(&lane->own, 8);
  switch (way) {
    case 0: shmem_ctx_uint64_atomic_set(ctx, dest, *model = value, at.pe); break;
    case 1: got = shmem_ctx_uint64_atomic_swap(ctx, dest, *model = value, at.pe); break;
    case 2:
      got = shmem_ctx_uint64_atomic_compare_swap(ctx, dest, old, *model = value, at.pe);
      break;
    case 3: got = shmem_ctx_uint64_atomic_compare_swap(ctx, dest, ~old, value, at.pe); break;
    case 4:
      shmem_ctx_uint64_atomic_xor(ctx, dest, value, at.pe);
      *model ^= value;
      break;
    case 5:
      shmem_ctx_uint64_atomic_add(ctx, dest, value, at.pe);
      *model += value;
      break;
    case 6:
      got = shmem_ctx_uint64_atomic_fetch_and(ctx, dest, value, at.pe);
      *model &= value;
      break;
    default:
      shmem_ctx_uint64_atomic_fetch_or_nbi(ctx, &got, dest, value, at.pe);
      quiet(lane);
      *model |= value;
  }
  VERIFY(lane, got == old, "atomic %zu on PE %d gave %" PRIx64, way, at.pe, got);
  lane->open[lane->n_open++] = at;
  ++lane->done[kAtomics];
}

static void shared_atomic(Lane* lane) {
  const int pe = (int)below(&lane->own, (size_t)pes);
  if (below(&lane->own, 2) == 0) {
    const uint64_t amount = below(&lane->own, 1000);
    shmem_ctx_uint64_atomic_add(lane->ctx, &added, amount, pe);
    lane->additions += amount;
  } else {
    const uint64_t ticket = 1 + shmem_ctx_uint64_atomic_fetch_inc(lane->ctx, &next_ticket, pe);
    VERIFY(lane, ticket > lane->last_ticket[pe], "PE %d gave ticket %" PRIu64, pe, ticket);
    lane->last_ticket[pe] = ticket;
    lane->ticket_sum += ticket;
    ++lane->tickets;
  }
  ++lane->done[kAtomics];
}

/* An increment that is not atomic. Releasing the lock completes it. */
static void locked_increment(Lane* lane) {
  long *lock = &locks[lane->index], *count = &guarded[lane->index];
  if (below(&lane->own, 2) == 0 || shmem_test_lock(lock) != 0) shmem_set_lock(lock);
  shmem_long_p(count, shmem_long_g(count, lane->index % pes) + 1, lane->index % pes);
  shmem_clear_lock(lock);
  ++lane->done[kLocks];
}

static uint64_t digest(unsigned char* const* areas, int pe) {
  uint64_t sum = 0;
  for (int area = 0; area < kAreas; ++area) {
    const uint64_t* words = (const uint64_t*)(areas[area] + (size_t)pe * area_bytes[area]);
    for (size_t i = 0; i < area_bytes[area] / 8; ++i) sum += words[i] * (2 * i + 1);
  }
  return sum;
}

/* Behind a fence, each origin signals what its target's memory should now hold. */
static void verify_at_targets(Lane* lane) {
  uint64_t sent[kMostPes], *signal = &arrived[lane->index], *all = digests[lane->index];
  shmem_ctx_fence(lane->ctx);
  for (int pe = 0; pe < pes; ++pe) {
    sent[pe] = digest(lane->model, pe);
    (below(&lane->own, 2) ? shmem_ctx_uint64_put_signal : shmem_ctx_uint64_put_signal_nbi)(
        lane->ctx, &all[me], &sent[pe], 1, signal, 1, SHMEM_SIGNAL_ADD, pe);
  }
  lane->done[kPuts] += pes;
  shmem_signal_wait_until(signal, SHMEM_CMP_EQ, lane->arrivals += (uint64_t)pes);
  for (int pe = 0; pe < pes; ++pe) {
    VERIFY(lane, digest(lane->areas, pe) == all[pe], "PE %d's signal overtook its data", pe);
  }
  quiet(lane);
  shmem_team_sync(lane->teams[0].handle);
}

static void drop_context(Lane* lane) {
  if (lane->ctx != SHMEM_CTX_DEFAULT) shmem_ctx_destroy(lane->ctx);
  lane->ctx = SHMEM_CTX_DEFAULT;
}

static void access_step(Lane* lane) {
  static const long options[] = {0, SHMEM_CTX_PRIVATE, SHMEM_CTX_SERIALIZED};
  const size_t change = below(&lane->own, 12);
  if (change <= 3) drop_context(lane);
  if (change < 3) {
    const int status = shmem_team_create_ctx(lane->teams[0].handle, options[change], &lane->ctx);
    VERIFY(lane, status == 0, "no context with options %ld", options[change]);
  }
  static void (*const accesses[])(Lane*) = {put,        put,           put,           get, get,
                                            own_atomic, shared_atomic, shared_atomic, put};
  for (size_t left = below(&lane->own, kAccesses); left > 0; --left) {
    accesses[below(&lane->own, sizeof accesses / sizeof *accesses)](lane);
    if (below(&lane->own, 16) == 0) locked_increment(lane);
  }
  if (below(&lane->common, 3) == 0) verify_at_targets(lane);
  quiet(lane);
}

/* No update was lost, and each ticket was given out once. */
static void verify_counters(void) {
  shmem_barrier_all();
  const uint64_t n = next_ticket;
  uint64_t tickets = n, sum = n % 2 ? (n + 1) / 2 * n : n / 2 * (n + 1), amount = added, locked = 0;
  for (const Lane* lane = lanes; lane < lanes + n_lanes; ++lane) {
    tickets -= lane->tickets;
    sum -= lane->ticket_sum;
    amount -= lane->additions;
    locked += (uint64_t)(guarded[lane->index] - lane->done[kLocks]);
  }
  const uint64_t differences[] = {tickets, sum, amount, locked};
  static const char* const names[] = {"tickets", "sum of tickets", "additions",
                                      "locked increments"};
  for (int i = 0; i < 4; ++i) {
    VERIFY(lanes, total(differences[i]) == 0, "the job's %s are not the model's", names[i]);
  }
}

#endif
