/* What prt.h promises beyond results: order of firing, flow control, progress, threads, teams. */
#define _GNU_SOURCE
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "dataflow.h"

static const name_t kFirst = {0, 0};

static void run(prt_vsa_t* vsa) {
  prt_vsa_run(vsa);
  CHECK(prt_vsa_cancelled(vsa) == NULL);
  prt_vsa_delete(vsa);
  shmem_barrier_all();
}

/* ---- Scheduling ---- */

static char order[8];

static void note(prt_vdp_t* vdp) { order[strlen(order)] = (char)('a' + vdp->tuple[0]); }

static void scheduling(prt_config_value_t mode, const char* expected) {
  memset(order, 0, sizeof order);
  prt_vsa_t* vsa = prt_vsa_new(1, 0, NULL, by_place);
  prt_vsa_config_set(vsa, PRT_VDP_SCHEDULING, mode);
  for (int id = 0; id < 3; id++) add(vsa, (name_t){id, 0}, id < 2 ? 3 : 0, note, 0, 0);
  run(vsa);
  CHECK_THAT(strcmp(order, shmem_my_pe() == 0 ? expected : "") == 0, "%s", order);
}

/* ---- A fast producer is held back, wherever its consumer is ---- */

enum { MARK = 16384, MOST_AHEAD = MARK / 64, FLOOD = 6000 };
static long produced;

static void produce(prt_vdp_t* vdp) {
  shmem_long_atomic_inc(&produced, *(int*)vdp->global_store);
  count_up(vdp);
}

static void consume(prt_vdp_t* vdp) {
  if (state_of(vdp)[0] % 2000 == 0) usleep(5000);
  const long ahead = shmem_long_atomic_fetch(&produced, shmem_my_pe()) - (long)state_of(vdp)[0];
  CHECK_THAT(ahead <= MOST_AHEAD, "%ld packets ahead", ahead);
  count_in(vdp);
}

static void held_back(int place) {
  int consumer_pe = place / 2 % shmem_n_pes();
  shmem_barrier_all(); /* completes the increments of the run before */
  shmem_long_atomic_set(&produced, 0, shmem_my_pe());
  shmem_barrier_all();
  prt_vsa_t* vsa = prt_vsa_new(2, 0, &consumer_pe, by_place);
  prt_vsa_config_set(vsa, PRT_VDP_SCHEDULING, PRT_VDP_SCHEDULING_AGGRESSIVE);
  prt_vsa_high_water_set(vsa, MARK);
  add(vsa, kFirst, FLOOD, produce, 0, 1);
  add(vsa, (name_t){1, place}, FLOOD, consume, 1, 0);
  join(vsa, 8, kFirst, 0, (name_t){1, place}, 0);
  run(vsa);
}

/* ---- Yet a channel is unbounded: this consumer starts only when its producer has finished ---- */

static void produce_all(prt_vdp_t* vdp) {
  count_up(vdp);
  if (vdp->counter == 1) send_word(vdp, 1, 42);
}

static void consume_late(prt_vdp_t* vdp) {
  if (vdp->counter == FLOOD) {
    CHECK(take_word(vdp, 1) == 42);
    prt_vdp_channel_off(vdp, 1);
  }
  count_in(vdp);
}

static void unbounded(int place) {
  const name_t last = {1, place};
  prt_vsa_t* vsa = prt_vsa_new(2, 0, NULL, by_place);
  prt_vsa_high_water_set(vsa, 1 << 16);
  add(vsa, kFirst, FLOOD, produce_all, 0, 2);
  add(vsa, last, FLOOD, consume_late, 2, 0);
  for (int slot = 0; slot < 2; slot++) join(vsa, 8, kFirst, slot, last, slot);
  run(vsa);
}

/* ---- Meanwhile a channel of large packets, which need not grow, does not ---- */

enum { BYSTANDERS = 40 };
static int large_made;

static void make_large(prt_vdp_t* vdp) {
  prt_packet_t* packet = prt_vdp_packet_new(vdp, 1 << 20, NULL);
  prt_vdp_channel_push(vdp, 0, packet);
  prt_vdp_packet_release(vdp, packet);
  large_made++;
}

static void take_large(prt_vdp_t* vdp) {
  if (vdp->counter == BYSTANDERS) {
    CHECK_THAT(take_word(vdp, 1) == 42 && large_made == 16, "%d", large_made);
    prt_vdp_channel_off(vdp, 1);
  }
  prt_vdp_packet_release(vdp, prt_vdp_channel_pop(vdp, 0));
}

static void consume_and_tell(prt_vdp_t* vdp) {
  if (vdp->counter == FLOOD) send_word(vdp, 0, 42);
  consume_late(vdp);
}

static void only_what_must_grows(void) {
  const name_t late = {1, 1}, maker = {2, 0}, taker = {3, 0};
  prt_vsa_t* vsa = prt_vsa_new(1, 0, NULL, by_place);
  prt_vsa_high_water_set(vsa, 1 << 16);
  add(vsa, kFirst, FLOOD, produce_all, 0, 2);
  add(vsa, late, FLOOD, consume_and_tell, 2, 1);
  add(vsa, maker, BYSTANDERS, make_large, 0, 1);
  add(vsa, taker, BYSTANDERS, take_large, 2, 0);
  for (int slot = 0; slot < 2; slot++) join(vsa, 8, kFirst, slot, late, slot);
  join(vsa, 1 << 20, maker, 0, taker, 0);
  join(vsa, 8, late, 0, taker, 1);
  run(vsa);
}

/* ---- Packets move while every worker is inside a firing ---- */

static char lent[300000];

static void await_packet(prt_vdp_t* vdp) {
  while (prt_vdp_channel_empty(vdp, 0)) sched_yield();
}

static void call_out(prt_vdp_t* vdp) {
  for (size_t size = 8; size <= sizeof lent; size += sizeof lent - 8) {
    prt_packet_t* packet = prt_vdp_packet_new(vdp, size, lent);
    CHECK(packet->data == lent && packet->size == size);
    prt_vdp_channel_push(vdp, 0, packet);
    prt_vdp_packet_release(vdp, packet);
    await_packet(vdp);
    CHECK(take_word(vdp, 0) == size);
  }
}

static void answer(prt_vdp_t* vdp) {
  for (int i = 0; i < 2; i++) {
    await_packet(vdp);
    prt_packet_t* packet = prt_vdp_channel_pop(vdp, 0);
    CHECK((packet->data == lent) == (shmem_my_pe() == 0)); /* by pointer within a process */
    CHECK(memcmp(packet->data, lent, packet->size) == 0);
    send_word(vdp, 0, packet->size);
    prt_vdp_packet_release(vdp, packet);
  }
}

static void long_firings(void) {
  for (size_t i = 0; i < sizeof lent; i++) lent[i] = (char)(i * 7 + i / 256);
  const name_t other = {1, 1};
  prt_vsa_t* vsa = prt_vsa_new(shmem_n_pes() == 1 ? 2 : 1, 0, NULL, by_place);
  add(vsa, kFirst, 1, call_out, 1, 1);
  add(vsa, other, 1, answer, 1, 1);
  switch_off(join(vsa, sizeof lent, kFirst, 0, other, 0));
  switch_off(join(vsa, 8, other, 0, kFirst, 0));
  run(vsa);
}

/* ---- Threads are warmed up, and stay inside the process's CPUs ---- */

static _Thread_local int warm;
static cpu_set_t allowed, bound[2];

static void warm_up(void) { warm++; }

static void look_at_thread(prt_vdp_t* vdp) {
  CHECK(warm == 1 && vdp->location == PRT_LOCATION_HOST && vdp->stream == NULL);
  CHECK(vdp->global_store == &allowed && state_of(vdp)[3] == 0 && vdp->tuple[2] == INT_MAX);
  sched_getaffinity(0, sizeof allowed, &bound[vdp->tuple[1] % 2]);
  vdp->counter = 1;
}

static void threads(void) {
  sched_getaffinity(0, sizeof allowed, &allowed);
  prt_vsa_t* vsa = prt_vsa_new(2, 0, &allowed, by_place);
  prt_vsa_thread_warmup_func_set(vsa, warm_up);
  for (int i = 0; i < 2 * shmem_n_pes(); i++)
    add(vsa, (name_t){i, i}, INT_MAX, look_at_thread, 0, 0);
  run(vsa);
  cpu_set_t both;
  CPU_OR(&both, &bound[0], &bound[1]);
  CPU_OR(&both, &both, &allowed);
  CHECK(CPU_EQUAL(&both, &allowed) && CPU_COUNT(&bound[0]) > 0 && CPU_COUNT(&bound[1]) > 0);
  CPU_AND(&both, &bound[0], &bound[1]);
  if (shmem_n_pes() == 1 && CPU_COUNT(&allowed) > 1) CHECK(CPU_COUNT(&both) == 0);
  sched_getaffinity(0, sizeof both, &both);
  CHECK(CPU_EQUAL(&both, &allowed));
}

/* ---- A long chain, on two teams at once; neighbours are in different processes ---- */

static void pass_on(prt_vdp_t* vdp) { send_word(vdp, 0, take_word(vdp, 0) + 1); }
static void end_chain(prt_vdp_t* vdp) { CHECK(take_word(vdp, 0) == (uint64_t)vdp->tuple[0] - 1); }

static void chain_on_teams(int length) {
  shmem_team_t row;
  shmem_team_t column;
  shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &row, NULL, 0, &column);
  prt_vsa_t* vsa = prt_vsa_new_on_team(column, 1, 0, NULL, by_place);
  for (int i = 0; i < length; i++) {
    const int last = i == length - 1;
    add(vsa, (name_t){i, i / 1000}, 1,
        i == 0 ? count_up
        : last ? end_chain
               : pass_on,
        i > 0, !last);
    if (i > 0) join(vsa, 8, (name_t){i - 1, (i - 1) / 1000}, 0, (name_t){i, i / 1000}, 0);
  }
  CHECK((find(vsa, kFirst) != NULL) == (shmem_team_my_pe(column) == 0));
  run(vsa);
  shmem_team_destroy(row);
  shmem_team_destroy(column);
}

int main(void) {
  int provided = 0;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
  scheduling(PRT_VDP_SCHEDULING_LAZY, "ababab");
  scheduling(PRT_VDP_SCHEDULING_AGGRESSIVE, "aaabbb");
  for (int place = 0; place < 3; place++) {
    held_back(place);
    unbounded(place);
  }
  only_what_must_grows();
  long_firings();
  threads();
  chain_on_teams(40000);
  shmem_finalize();
  return checks_done();
}
