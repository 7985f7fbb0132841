/* Jobs that hang, disagree or overrun, and one with known traffic. The argument names the case. */
#define _GNU_SOURCE
#include <prt.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <systole/channel.h>
#include <systole/coll.h>
#include <systole/device.h>
#include <systole/schedule.h>
#include <unistd.h>

#include "check.h"

#define WORLD SHMEM_TEAM_WORLD

static const char* wanted;
static int me, n_pes, odd; /* the last PE is the odd one */
static long flag = 3, flags[8], lock, source[64], dest[64], psync[SHMEM_SYNC_SIZE];

static int is(const char* name) { return strcmp(wanted, name) == 0; }

static void compute_until_told(void) {
  while (access("go", F_OK) != 0) {
    for (volatile int i = 0; i < 100000; i++) {
    }
  }
}

static void* wait_for_flags(void* name) {
  pthread_setname_np(pthread_self(), name);
  shmem_long_wait_until_any(flags, 2, NULL, SHMEM_CMP_GT, 0);
  return NULL;
}

static void hang_in_every_way(void) {
  shmem_team_t pair;
  shmem_team_split_strided(WORLD, 6, 1, 2, NULL, 0, &pair);
  long* word = shmem_calloc(4, sizeof(long));
  if (me == 4) shmem_set_lock(&lock);
  shmem_barrier_all();
  systole_request_t request;
  pthread_t thread;
  switch (me) {
    case 2: shmem_long_wait_until(&flag, SHMEM_CMP_GE, 42); break;
    case 3: shmem_set_lock(&lock); break;
    case 4: compute_until_told(); break;
    case 5: raise(SIGSTOP); break;
    case 6:
      request = systole_iallreduce(pair, dest, source, 4, SYSTOLE_INT64, SYSTOLE_MAX);
      systole_wait(&request);
      break;
    case 7: systole_recv(WORLD, dest, 8, 1, 77); break;
    case 8:
      pthread_create(&thread, NULL, wait_for_flags, "helper");
      shmem_long_wait_until(word + 1, SHMEM_CMP_NE, 0);
      break;
    case 9: shmem_team_split_strided(WORLD, 9, 1, 2, NULL, 0, &pair); break;
    case 10: pause(); break;
    default: shmem_barrier_all();
  }
}

/* PE 0 computes until the file "go" exists, and the others wait for it. */
static void wait_for_pe_0(void) {
  shmem_long_p(&flags[0], 1, (me + 1) % n_pes);
  shmem_barrier_all();
  if (me == 0) {
    fclose(fopen("ready", "w"));
    compute_until_told();
    shmem_long_p(&flag, 42, 1);
  }
  if (me == 1) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 42);
  if (odd && is("stopped")) raise(SIGSTOP);
  shmem_barrier_all();
}

/* PE 1 holds up its row of a 2 x 2 grid, and so both columns. */
static void hang_in_a_grid(void) {
  shmem_team_t row, column;
  shmem_team_split_2d(WORLD, 2, NULL, 0, &row, NULL, 0, &column);
  if (me == 1) pause();
  shmem_team_sync(row);
  shmem_team_sync(column);
}

/* PE 0 ends the job while the others wait. */
static void end_early(void) {
  shmem_long_p(&flags[0], 1, (me + 1) % n_pes);
  shmem_barrier_all();
  if (me == 0 && is("early_error")) shmem_long_p(&flag, 1, 99);
  if (me == 0 && is("early_global_exit")) shmem_global_exit(1);
  if (me == 0) exit(1);
  shmem_barrier_all();
}

/* A peer's packets keep the waiting PE's progress busy. */
static void hang_amid_traffic(void) {
  if (me == 0) shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 42);
  for (;; usleep(200)) systole_send(WORLD, source, 8, 0, 1);
}

static void disagree(void) {
  const size_t counts[] = {1, 1, 1 + (size_t)odd, 1};
  const size_t ones[] = {1, 1, 1, 1};
  shmem_team_t team, other;
  systole_request_t request;
  if (is("routine")) odd ? shmem_barrier_all() : (void)shmem_long_fcollect(WORLD, dest, source, 2);
  if (is("root")) shmem_long_broadcast(WORLD, dest, source, 4, odd);
  if (is("slow_root") && shmem_long_broadcast(WORLD, dest, source, 4 + odd, 3) == 0) sleep(4);
  if (is("count")) shmem_long_sum_reduce(WORLD, dest, source, 4 + odd);
  if (is("type")) systole_allreduce(WORLD, dest, source, 1, SYSTOLE_INT64 + odd, SYSTOLE_SUM);
  if (is("operator")) systole_inscan(WORLD, dest, source, 1, SYSTOLE_INT64, odd);
  if (is("active_set") && me > 0) shmem_broadcast64(dest, source, 1 + odd, 0, 1, 0, 3, psync);
  if (is("wait_all")) systole_wait_all(WORLD, me);
  if (is("allgatherv")) systole_allgatherv(WORLD, dest, counts, NULL, source, 8);
  if (is("alltoallv")) systole_alltoallv(WORLD, dest, ones, NULL, source, counts, NULL, 8);
  if (is("nonblocking")) {
    request = systole_igather(WORLD, dest, source, 8 << odd, 0);
    systole_wait(&request);
  }
  if (is("split")) shmem_team_split_strided(WORLD, 0, 1, 2 + odd, NULL, 0, &team);
  if (is("split_2d")) shmem_team_split_2d(WORLD, 2 + odd, NULL, 0, &team, NULL, 0, &other);
  if (is("malloc")) shmem_malloc(100 + odd);
  if (is("malloc_0")) shmem_malloc(odd ? 0 : 100);
  if (is("calloc")) shmem_calloc(10 + odd, 8);
  if (is("align")) shmem_align(64 << odd, 8);
  if (is("realloc")) shmem_realloc(shmem_malloc(8), 100 + odd);
  if (is("free")) {
    void* blocks[] = {shmem_malloc(8), shmem_malloc(8)};
    shmem_free(blocks[odd]);
  }
  if (is("finalize") && !odd) shmem_sync_all();
}

static void overrun(void) {
  long* block = shmem_malloc(4 * sizeof(long));
  long* next = shmem_malloc(sizeof(long));
  if (is("double_free") || is("freed")) shmem_free(next);
  if (is("double_free")) shmem_free(next);
  if (is("shrunk")) block = shmem_realloc(block, 3 * sizeof(long));
  if (is("collective")) shmem_long_fcollect(WORLD, block, source, 2);
  if (is("any_memory")) systole_allgather(WORLD, block, source, 16);
  if (me != 0) return;
  if (is("put")) shmem_long_put(block, source, 5, 1);
  if (is("shrunk")) shmem_long_put(block, source, 4, 1);
  if (is("get")) shmem_long_get(block + 1, source, 4, 1);
  if (is("index")) shmem_long_atomic_inc(block + 4, 1);
  if (is("strided")) shmem_long_iput(block, source, 2, 1, 3, 1);
  if (is("variable")) shmem_long_put(flags, source, 9, 1);
  if (is("packet")) systole_send(WORLD, block, 33, 1, 0);
  if (is("freed")) shmem_long_p(next, 1, 1);
}

/* What base_check must let pass. */
static void agree(void) {
  /* Nonblocking calls do not wait for the others, nor does wait_all. */
  if (me == 0) shmem_long_wait_until(&flags[0], SHMEM_CMP_EQ, n_pes - 1);
  systole_wait_all(WORLD, 0);
  source[0] = me;
  systole_request_t sum = systole_iallreduce(WORLD, dest, source, 1, SYSTOLE_INT64, SYSTOLE_SUM);
  if (me != 0) shmem_long_atomic_inc(&flags[0], 0);
  if (odd) {
    systole_request_t barrier = systole_ibarrier(WORLD);
    systole_wait(&barrier);
  } else {
    systole_barrier(WORLD);
  }
  systole_wait(&sum);
  odd ? systole_barrier(WORLD) : shmem_sync_all();
  CHECK(dest[0] == n_pes * (n_pes - 1) / 2);
  shmem_long_collect(WORLD, dest, source, (size_t)me);
  if (odd) shmem_free(shmem_malloc(0));
  long* strided = shmem_calloc(2 * (size_t)n_pes - 1, sizeof(long));
  systole_alltoalls(WORLD, strided, source, 2, 1, 1, sizeof(long));
  shmem_free(strided);
}

static void* put_from_thread(void* unused) {
  pthread_setname_np(pthread_self(), "\"\\\n\xff\xc3\xa9\xed\xa0\x80");
  shmem_long_p(&flag, 1, (me + 1) % n_pes);
  return unused;
}

/* Each PE to the next: 4 puts of 88 bytes in all, 2 gets, an atomic and 2 packets. */
static void traffic(void) {
  const int next = (me + 1) % n_pes, before = (me + n_pes - 1) % n_pes;
  shmem_long_put(dest, source, 4, next);
  shmem_long_put(dest, source, 4, next);
  shmem_long_iput(dest, source, 2, 1, 2, next);
  pthread_t thread;
  pthread_create(&thread, NULL, put_from_thread, NULL);
  pthread_join(thread, NULL);
  shmem_quiet();
  long got[8];
  shmem_long_get(got, source, 8, next);
  shmem_long_iget(got, source, 1, 2, 3, next);
  shmem_long_atomic_inc(&flags[0], next);
  shmem_long_wait_until(&flags[0], SHMEM_CMP_GE, 1);
  for (int turn = 0; turn < 2; turn++) {
    systole_request_t sent = systole_isend(WORLD, source, 100, next, 5);
    CHECK(systole_recv(WORLD, dest + 16, 128, before, 5) == 100);
    systole_wait(&sent);
  }
  shmem_long_sum_reduce(WORLD, source, source, 3);
}

static void run_schedule(void) {
  const systole_layout_t all = systole_layout_contiguous(sizeof source);
  systole_schedule_t swap = systole_schedule_create(WORLD, 0);
  systole_schedule_append(swap, SYSTOLE_SCHEDULE_SEND, 1 - me, source, all, NULL, NULL, NULL, NULL);
  systole_schedule_append(swap, SYSTOLE_SCHEDULE_RECV, 1 - me, dest, all, NULL, NULL, NULL, NULL);
  systole_schedule_commit(swap);
  if (odd && is("stuck_schedule")) compute_until_told();
  systole_schedule_execute(swap, 1);
  systole_schedule_free(&swap);
}

static void fire(prt_vdp_t* vdp) {
  if (is("stuck_dataflow")) compute_until_told();
  prt_packet_t* packet = me == 0 ? prt_vdp_packet_new(vdp, 8, &flag) : prt_vdp_channel_pop(vdp, 0);
  if (me == 0) prt_vdp_channel_push(vdp, 0, packet);
  prt_vdp_packet_release(vdp, packet);
}

static prt_mapping_t by_number(int* tuple, void* store, int threads, int devices) {
  (void)store, (void)threads, (void)devices;
  return (prt_mapping_t){PRT_LOCATION_HOST, tuple[0]};
}

/* One packet, from a VDP on PE 0 to one on PE 1. */
static void run_dataflow(void) {
  prt_vsa_t* array = prt_vsa_new(1, 0, NULL, by_number);
  prt_vdp_t* vdp = prt_vdp_new(prt_tuple_new1(me), 1, fire, 0, me, 1 - me, 0);
  prt_vdp_channel_insert(vdp, prt_channel_new(8, prt_tuple_new1(0), 0, prt_tuple_new1(1), 0),
                         me == 0 ? PRT_OUTPUT_CHANNEL : PRT_INPUT_CHANNEL, 0);
  prt_vsa_vdp_insert(array, vdp);
  prt_vsa_run(array);
  prt_vsa_delete(array);
}

static void copy_to_device(void) {
  void* memory = systole_device_alloc(0, sizeof source);
  systole_stream_t stream = systole_stream_create(0);
  systole_stream_copy(stream, memory, source, sizeof source);
  systole_stream_wait(stream);
  systole_stream_destroy(stream);
  systole_device_free(memory);
}

int main(int argc, char** argv) {
  wanted = argc > 1 ? argv[1] : "";
  const int requested = is("every_way") ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SERIALIZED;
  int level;
  shmem_init_thread(requested, &level);
  me = shmem_my_pe();
  n_pes = shmem_n_pes();
  odd = me == n_pes - 1;

  if (is("every_way")) hang_in_every_way();
  if (is("pe_0") || is("stopped")) wait_for_pe_0();
  if (is("late") && me == 0) compute_until_told();
  if (is("grid")) hang_in_a_grid();
  if (strncmp(wanted, "early_", 6) == 0) end_early();
  if (is("busy")) hang_amid_traffic();
  if (is("layers") || is("stuck_schedule")) run_schedule();
  if (is("layers") || is("stuck_dataflow")) run_dataflow();
  if (is("layers")) copy_to_device();
  if (is("agree")) agree();
  if (is("traffic") || is("twice")) traffic();
  if (is("twice")) {
    shmem_finalize();
    shmem_init_thread(requested, &level);
    traffic();
  }
  for (int i = 0; is("many") && i < 1000; i++) shmem_long_p(&flag, i, 0);
  if (is("warn")) {
    CHECK(shmem_malloc((size_t)1 << 50) == NULL);
    if (me != 0) systole_irecv(WORLD, dest, 8, 0, 0, NULL);
  }
  if (is("error")) {
    shmem_barrier_all();
    usleep(100000); /* a PE that the job's end finds in the barrier would not make the mistake */
    shmem_long_p(&flag, 1, 99);
  }
  if (argc > 2) argv[2][0] == 'd' ? disagree() : overrun();
  shmem_finalize();
  CHECK(level == requested);
  return checks_done();
}
