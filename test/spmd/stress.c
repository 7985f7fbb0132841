/* A seeded mix of everything, from several threads, checked against a model.
 *
 *   stress [--seed S] [--threads T] [--rounds N | --seconds S]
 *
 * Thread t of every PE forms lane t, with teams and memory of its own. A step's kind follows from
 * the seed, the lane and the step's number, so a lane's threads agree on it without talking, while
 * the lanes race through the library. After each round the threads are joined, and what they share
 * is checked. From the end of the first third, memory and descriptors must stay flat. */
#include <pthread.h>
#include <time.h>

#include "stress/access.h"
#include "stress/collectives.h"
#include "stress/heap.h"
#include "stress/teams.h"
#include "stress/transfers.h"
#include "stress/usage.h"

static void* run_lane(void* argument) {
  Lane* lane = argument;
  for (int i = 0; i < kSteps; ++i, ++lane->step) {
    lane->common = mix(mix(seed, (uint64_t)lane->index), (uint64_t)lane->step);
    lane->own = mix(lane->common, (uint64_t)me + 1);
    const Team* team =
        &lane->teams[below(&lane->common, 3) == 0 ? 0 : below(&lane->common, kTeams)];
    const size_t kind = below(&lane->common, 16);
    if (kind < 2) {
      split_step(lane, team);
    } else if (kind == 2 && lane->index == 0) {
      heap_step(lane); /* one thread at a time may use the world's collectives */
    } else if (kind < 7 || team->size == 0) {
      /* A PE that is not in the team works on its own. */
      (kind < 7 ? access_step : locked_increment)(lane);
    } else {
      (kind < 12 ? collective_step : kind < 14 ? packet_step : schedule_step)(lane, team);
    }
  }
  complete_all(lane);
  drop_context(lane);
  return NULL;
}

static void run_round(void) {
  pthread_t threads[kMostLanes];
  ++rounds_begun;
  for (int i = 1; i < n_lanes; ++i) CHECK(!pthread_create(&threads[i], NULL, run_lane, &lanes[i]));
  run_lane(lanes);
  for (int i = 1; i < n_lanes; ++i) pthread_join(threads[i], NULL);
  verify_counters();
}

/* Touched at once, so that the test's own memory does not look like growth. */
static void* resident(void* memory, size_t bytes) {
  CHECK(memory != NULL);
  explicit_bzero(memory, bytes);
  return memory;
}

static void open_lane(Lane* lane) {
  lane->index = (int)(lane - lanes);
  lane->ctx = SHMEM_CTX_DEFAULT;
  Team world = {.size = pes};
  for (int pe = 0; pe < pes; ++pe) world.members[pe] = pe;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, pes, NULL, 0, &world.handle) == 0);
  lane->teams[0] = checked_team(lane, world.handle, &world, 0, 1, pes);
  for (int area = 0; area < kAreas; ++area) {
    const size_t bytes = (size_t)pes * area_bytes[area];
    lane->model[area] = resident(malloc(bytes), bytes);
    lane->areas[area] =
        resident(area == kInGlobals ? global_areas[lane->index] : shmem_malloc(bytes), bytes);
  }
  lane->landing = resident(malloc(kLargest), kLargest);
  uint64_t* symmetric = shmem_malloc((size_t)2 * kSlots * kLargest);
  resident(symmetric, (size_t)2 * kSlots * kLargest);
  for (int i = 0; i < 2 * kSlots; ++i) {
    lane->slots[i / 2].buffers[0][i % 2] = symmetric + (size_t)i * kWords;
    lane->slots[i / 2].buffers[1][i % 2] = resident(malloc(kLargest), kLargest);
  }
}

/* Providers connect on first use, which chance alone might put off until after the warm-up. */
static void connect_all(void) {
  shmem_ctx_t contexts[kMostLanes + 1] = {SHMEM_CTX_DEFAULT};
  for (int i = 1; i <= n_lanes; ++i) CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &contexts[i]) == 0);
  for (int i = 0; i <= n_lanes; ++i) {
    for (int pe = 0; pe < pes; ++pe) {
      shmem_ctx_getmem(contexts[i], lanes->landing, lanes->areas[kInHeap], kLargest, pe);
    }
    if (i != 0) shmem_ctx_destroy(contexts[i]);
  }
  shmem_barrier_all();
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char** argv) {
  uint64_t rounds = 30, seconds = 0, threads = 3;
  for (int i = 1; i < argc; i += 2) {
    uint64_t* value = !strcmp(argv[i], "--seed")      ? &seed
                      : !strcmp(argv[i], "--threads") ? &threads
                      : !strcmp(argv[i], "--rounds")  ? &rounds
                      : !strcmp(argv[i], "--seconds") ? &seconds
                                                      : NULL;
    char* end = NULL;
    if (value && i + 1 < argc) *value = strtoull(argv[i + 1], &end, 10);
    CHECK_THAT(end && end != argv[i + 1] && !*end,
               "usage: stress [--seed S] [--threads T] [--rounds N | --seconds S]");
  }
  int level = threads > 1 ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SINGLE;
  CHECK(shmem_init_thread(level, &level) == 0 && (threads == 1 || level == SHMEM_THREAD_MULTIPLE));
  me = shmem_my_pe();
  pes = shmem_n_pes();
  n_lanes = (int)threads;
  CHECK_THAT(pes <= kMostPes && threads >= 1 && threads <= kMostLanes && rounds >= 1,
             "up to %d PEs, 1 to %d threads, and at least one round", kMostPes, kMostLanes);
  /* For a crash or a hang. */
  if (me == 0) printf("stress --seed %" PRIu64 " --threads %d, on %d PEs\n", seed, n_lanes, pes);
  fflush(stdout);
  for (uint64_t i = 0; i < sizeof noise / 8; ++i)
    memcpy(noise + 8 * i, &(uint64_t){mix(seed, i)}, 8);
  for (int i = 0; i < n_lanes; ++i) open_lane(&lanes[i]);
  connect_all();

  const double began = seconds_now();
  Usage samples[7] = {show_usage()};
  int n_samples = 1;
  for (int sixths = 0; sixths < 6;) {
    run_round();
    int reached = (int)(6 * (seconds ? (seconds_now() - began) / (double)seconds
                                     : (double)rounds_begun / (double)rounds));
    systole_broadcast(SHMEM_TEAM_WORLD, &reached, &reached, sizeof reached, 0);
    if (reached == sixths) continue;
    samples[n_samples++] = show_usage();
    sixths = reached;
  }
  for (int kind = 0; kind < kKinds; ++kind) {
    long count = 0;
    for (int i = 0; i < n_lanes; ++i) count += lanes[i].done[kind];
    const uint64_t all = total((uint64_t)count);
    if (me == 0) printf("%" PRIu64 " %s%s", all, kind_names[kind], kind + 1 < kKinds ? ", " : "\n");
  }
  verify_flat(samples, n_samples);
  shmem_finalize();
  return checks_done();
}
