/* A lane's state, which is the model, and how a difference from it is reported. */
#ifndef SYSTOLE_TEST_STRESS_LANE_H
#define SYSTOLE_TEST_STRESS_LANE_H

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <systole/coll.h>

#include "../check.h"
#include "random.h"

enum {
  kMostPes = 16,
  kMostLanes = 8,
  kSteps = 40,           /* in a round */
  kLargest = 256 * 1024, /* bytes in a transfer: past every provider's eager limit */
  kWords = kLargest / 8,
  kAccesses = 32, /* the most in one step */
  kTeams = 4,
  kSlots = 4, /* pairs of buffers, and so collectives in flight */
  kBlocks = 4,
  kItems = 12, /* the most in a schedule, or packets in a step */
};

/* The areas that a lane's thread has to itself on each PE. */
enum { kInHeap, kInGlobals, kAtomicWords, kAreas };
static const size_t area_bytes[kAreas] = {kLargest, 2048, 64};

enum { kPuts, kGets, kAtomics, kLocks, kHeap, kSplits, kCollectives, kPackets, kSchedules, kKinds };
static const char* const kind_names[kKinds] = {"puts",        "gets",        "atomics",
                                               "locks",       "allocations", "splits",
                                               "collectives", "packets",     "schedules"};

static uint64_t seed = 1;
static int me, pes, n_lanes = 3;
static long rounds_begun;

/* This PE's view of a team. `size` is 0 if it is no member. */
typedef struct {
  shmem_team_t handle;
  int size, rank, members[kMostPes];
} Team;

/* An access that no quiet has completed yet. */
typedef struct {
  int pe, area;
  size_t offset, bytes;
  bool fenced;
  const unsigned char* got; /* a nonblocking get's destination; NULL for a write */
} Access;

/* Buffers, and the collective that is using them. */
typedef struct {
  uint64_t* buffers[2][2]; /* symmetric or private; source and destination */
  systole_request_t request;
  const uint64_t* dest; /* NULL if the slot is free */
  uint64_t key;
  size_t count;
  int operation, root, size, rank;
  long step;
} Slot;

typedef struct {
  int index;
  long step;
  uint64_t common, own; /* random states: the same on all PEs, and this PE's */
  long done[kKinds];
  Team teams[kTeams]; /* the first has all PEs, and stays */
  shmem_ctx_t ctx;
  unsigned char* areas[kAreas]; /* symmetric: a part for each origin */
  unsigned char* model[kAreas]; /* what this PE's part holds on each target */
  unsigned char* landing;       /* for gets and the sources of blocking puts */
  size_t landed;
  Access open[kAccesses];
  int n_open;
  uint64_t arrivals, tickets, ticket_sum, additions, last_ticket[kMostPes];
  Slot slots[kSlots];
} Lane;

static Lane lanes[kMostLanes];

/* The threads' timing is not seeded, so a race may take several tries to show again. */
#define VERIFY(lane, condition, format, ...)                                         \
  CHECK_THAT(condition,                                                              \
             "PE %d, thread %d, step %ld: " format                                   \
             "\nto repeat it, run on %d PEs in the same way: stress --seed %" PRIu64 \
             " --threads %d --rounds %ld",                                           \
             me, (lane)->index, (lane)->step, __VA_ARGS__, pes, seed, n_lanes, rounds_begun)

static void verify_words(const Lane* lane, const char* what, const uint64_t* words, size_t count,
                         uint64_t key) {
  size_t i = 0;
  while (i < count && words[i] == word(key, i)) ++i;
  VERIFY(lane, i == count, "%s: word %zu of %zu is %" PRIx64, what, i, count, words[i]);
}

static uint64_t total(uint64_t value) {
  systole_allreduce(SHMEM_TEAM_WORLD, &value, &value, 1, SYSTOLE_UINT64, SYSTOLE_SUM);
  return value;
}

#endif
