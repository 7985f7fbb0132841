/* Collectives, blocking and not. */
#ifndef SYSTOLE_TEST_STRESS_COLLECTIVES_H
#define SYSTOLE_TEST_STRESS_COLLECTIVES_H

#include "lane.h"

enum { kBroadcast, kScatter, kGather, kAllgather, kAlltoall, kReduce, kAllreduce, kScan, kBarrier };

/* The key of what member `from` gives to member `to`. */
static uint64_t part(const Slot* slot, int from, int to) {
  const bool personal = slot->operation == kScatter || slot->operation == kAlltoall;
  return mix(slot->key, (uint64_t)from * kMostPes + (personal ? to : 0));
}

static void verify_sum(const Lane* lane, const Slot* slot, const char* what, int members) {
  uint64_t first = 0, slope = 0;
  for (int rank = 0; rank < members; ++rank) {
    first += word(part(slot, rank, 0), 0);
    slope += word(part(slot, rank, 0), 1) - word(part(slot, rank, 0), 0);
  }
  size_t i = 0;
  while (i < slot->count && slot->dest[i] == first + i * slope) ++i;
  VERIFY(lane, i == slot->count, "%s: sum %zu of %zu is wrong", what, i, slot->count);
}

static void complete(Lane* lane, Slot* slot) {
  if (!slot->dest) return;
  if (below(&lane->own, 2) == 0 || !systole_test(&slot->request)) systole_wait(&slot->request);
  const int operation = slot->operation;
  const bool is_root = slot->rank == slot->root;
  char what[64];
  snprintf(what, sizeof what, "collective %d of step %ld", operation, slot->step);
  if (operation == kBroadcast || operation == kScatter) {
    verify_words(lane, what, slot->dest, slot->count, part(slot, slot->root, slot->rank));
  } else if (operation == kAllgather || operation == kAlltoall ||
             (operation == kGather && is_root)) {
    for (int rank = 0; rank < slot->size; ++rank) {
      verify_words(lane, what, slot->dest + (size_t)rank * slot->count, slot->count,
                   part(slot, rank, slot->rank));
    }
  } else if (operation == kAllreduce || operation == kScan || (operation == kReduce && is_root)) {
    verify_sum(lane, slot, what, operation == kScan ? slot->rank + 1 : slot->size);
  }
  slot->dest = NULL;
}

static void complete_all(Lane* lane) {
  for (int i = 0; i < kSlots; ++i) complete(lane, &lane->slots[i]);
}

static Slot* free_slot(Lane* lane) {
  Slot* slot = &lane->slots[below(&lane->common, kSlots)];
  complete(lane, slot);
  return slot;
}

static systole_request_t start(const Slot* slot, shmem_team_t team, uint64_t* dest,
                               const uint64_t* source) {
  const size_t count = slot->count, bytes = 8 * count;
  const int root = slot->root;
  switch (slot->operation) {
    case kBroadcast: return systole_ibroadcast(team, dest, source, bytes, root);
    case kScatter: return systole_iscatter(team, dest, source, bytes, root);
    case kGather: return systole_igather(team, dest, source, bytes, root);
    case kAllgather: return systole_iallgather(team, dest, source, bytes);
    case kAlltoall: return systole_ialltoall(team, dest, source, bytes);
    case kReduce:
      return systole_ireduce(team, dest, source, count, SYSTOLE_UINT64, SYSTOLE_SUM, root);
    case kAllreduce:
      return systole_iallreduce(team, dest, source, count, SYSTOLE_UINT64, SYSTOLE_SUM);
    case kScan: return systole_iinscan(team, dest, source, count, SYSTOLE_UINT64, SYSTOLE_SUM);
    default: return systole_ibarrier(team);
  }
}

static void run_blocking(const Slot* slot, shmem_team_t team, uint64_t* dest,
                         const uint64_t* source) {
  const size_t count = slot->count;
  const int root = slot->root;
  shmem_team_sync(team); /* OpenSHMEM's collectives need every destination to be ready */
  switch (slot->operation) {
    case kBroadcast: shmem_uint64_broadcast(team, dest, source, count, root); break;
    case kScatter: systole_scatter(team, dest, source, 8 * count, root); break;
    case kGather: systole_gather(team, dest, source, 8 * count, root); break;
    case kAllgather:
      (slot->key & 1 ? shmem_uint64_collect : shmem_uint64_fcollect)(team, dest, source, count);
      break;
    case kAlltoall: shmem_uint64_alltoall(team, dest, source, count); break;
    case kReduce:
      systole_reduce(team, dest, source, count, SYSTOLE_UINT64, SYSTOLE_SUM, root);
      break;
    case kAllreduce: shmem_uint64_sum_reduce(team, dest, source, count); break;
    case kScan: shmem_uint64_sum_inscan(team, dest, source, count); break;
    default: systole_barrier(team);
  }
}

/* A nonblocking one stays in flight through later steps, until its buffers are needed. */
static void collective_step(Lane* lane, const Team* team) {
  Slot* slot = free_slot(lane);
  slot->operation = (int)below(&lane->common, kBarrier + 1);
  slot->key = draw(&lane->common);
  slot->root = (int)below(&lane->common, (size_t)team->size);
  slot->size = team->size;
  slot->rank = team->rank;
  slot->step = lane->step;
  const int parts = slot->operation >= kScatter && slot->operation <= kAlltoall ? team->size : 1;
  slot->count = some_size(&lane->common, kWords / (size_t)parts);
  const bool blocking = below(&lane->common, 2);
  uint64_t* source = slot->buffers[blocking ? 0 : below(&lane->own, 2)][0];
  uint64_t* dest = slot->buffers[blocking ? 0 : below(&lane->own, 2)][1];
  for (int to = 0; to < parts; ++to) {
    fill(source + (size_t)to * slot->count, slot->count, part(slot, team->rank, to));
  }
  slot->dest = dest;
  if (blocking) {
    run_blocking(slot, team->handle, dest, source);
    complete(lane, slot);
  } else {
    slot->request = start(slot, team->handle, dest, source);
  }
  ++lane->done[kCollectives];
}

#endif
