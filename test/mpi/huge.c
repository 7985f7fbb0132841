/* huge access|collectives, on two PEs: sizes and offsets that do not fit in MPI's int. */
#include <string.h>
#include <systole/coll.h>

#include "../spmd/check.h"

static const size_t kBytes = ((size_t)1 << 31) + 4104;
/* Only some bytes are written. A prime keeps them from lining up with the pieces. */
static const size_t kMarkEvery = 65521;

static unsigned char mark_at(size_t offset, int seed) { return 1 + (offset + seed) % 101; }

static void mark(unsigned char* data, int seed) {
  for (size_t at = 0; at < kBytes; at += kMarkEvery) data[at] = mark_at(at, seed);
  data[kBytes - 1] = seed;
}

static void check_marks(const char* what, const unsigned char* data, int seed, int factor) {
  for (size_t at = 0; at < kBytes; at += kMarkEvery) {
    CHECK_THAT(data[at] == factor * mark_at(at, seed), "%s, at %zu", what, at);
  }
  CHECK_THAT(data[kBytes - 1] == factor * seed && data[kBytes] == 0, "%s, at the end", what);
}

static void check_access(int me) {
  unsigned char* data = shmem_calloc(kBytes + 1, 1);
  CHECK(data != NULL);
  if (me == 0) {
    mark(data, 1);
    shmem_putmem(data, data, kBytes, 1);
  }
  shmem_barrier_all();
  check_marks("put", data, 1, 1);
  if (me == 1) mark(data, 2);
  shmem_barrier_all();
  if (me == 0) shmem_getmem(data, data, kBytes, 1);
  check_marks("get", data, 2, 1);
}

static void check_collectives(int me) {
  const shmem_team_t world = SHMEM_TEAM_WORLD; /* NOLINT(misc-misplaced-const) */
  unsigned char* data = calloc(kBytes + 16, 1);
  unsigned char* far = data + kBytes + 8;
  CHECK(data != NULL);
  if (me == 1) mark(data, 1);
  systole_broadcast(world, data, data, kBytes, 1);
  check_marks("broadcast", data, 1, 1);
  systole_reduce(world, data, data, kBytes, SYSTOLE_UINT8, SYSTOLE_SUM, 0);
  check_marks("reduce", data, 1, me == 0 ? 2 : 1);

  /* A large part, and behind it a small one. */
  const size_t counts[] = {kBytes, 1};
  const size_t offsets[] = {0, kBytes + 8};
  const unsigned char own = 7 + me;
  if (me == 0) mark(data, 3);
  systole_allgatherv(world, data, counts, offsets, me == 0 ? data : &own, 1);
  check_marks("allgatherv", data, 3, 1);
  CHECK(*far == 8);

  /* Small parts that lie far apart on one PE only. */
  const size_t ones[] = {1, 1};
  const size_t spread[] = {me == 0 ? kBytes + 8 : 1, 0};
  const unsigned char sent[] = {20 + me, 30 + me};
  systole_allgatherv(world, data, ones, spread, &own, 1);
  CHECK(data[spread[0]] == 7 && data[0] == 8);
  systole_alltoallv(world, data, ones, spread, sent, ones, NULL, 1);
  CHECK(data[spread[0]] == 20 + 10 * me && data[0] == 21 + 10 * me);

  /* One address for both buffers, which each PE uses in one direction only. */
  const size_t none[] = {0, 0};
  const size_t to_other[] = {me, 1 - me};
  data[0] = 40 + me;
  systole_alltoallv(world, data, me == 0 ? none : to_other, NULL, data, me == 0 ? to_other : none,
                    NULL, 1);
  CHECK(data[0] == 40);
  free(data);
}

int main(int argc, char** argv) {
  shmem_init();
  CHECK(argc == 2 && shmem_n_pes() == 2);
  (strcmp(argv[1], "access") == 0 ? check_access : check_collectives)(shmem_my_pe());
  shmem_finalize();
  return checks_done();
}
