/* The device test suite: the same checks over whichever device component is selected, on any number
 * of PEs. It is installed, for systole-gpu-report. Arguments name the parts to run; none means all.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <shmemx.h>
#include <stdint.h>
#include <string.h>
#include <systole/channel.h>
#include <systole/coll.h>
#include <systole/device.h>
#include <systole/schedule.h>

#include "../spmd/check.h"

#define WORLD SHMEM_TEAM_WORLD
#define COUNT(ARRAY) (sizeof(ARRAY) / sizeof *(ARRAY))

static int me, n_pes, left, right, device;
static systole_stream_t stream;

/* ---- Buffers of every kind ---- */

enum kind { HOST, PINNED, DEVICE, OTHER_DEVICE, N_KINDS };

static int other_device(void) { return (device + 1) % systole_device_count(); }

static void* make(int kind, size_t bytes) {
  if (kind == HOST) return malloc(bytes + 1);
  if (kind == PINNED) return systole_pinned_alloc(bytes + 1);
  return systole_device_alloc(kind == DEVICE ? device : other_device(), bytes + 1);
}

static void drop(int kind, void* buffer) {
  kind == HOST ? free(buffer) : systole_device_free(buffer);
}

static void copy(void* dest, const void* source, size_t bytes) {
  systole_stream_copy(stream, dest, source, bytes);
  systole_stream_wait(stream);
}

static unsigned char byte_at(size_t index, size_t seed) {
  return (unsigned char)((index + seed * 7919) * 0x9e3779b97f4a7c15U >> 56);
}

static void fill(void* buffer, size_t bytes, size_t seed) {
  unsigned char* data = malloc(bytes + 1);
  for (size_t i = 0; i < bytes; ++i) data[i] = byte_at(i, seed);
  copy(buffer, data, bytes);
  free(data);
}

/* Whether it has the bytes that fill puts from `first` on. */
static int holds(const void* buffer, size_t bytes, size_t seed, size_t first) {
  unsigned char* data = malloc(bytes + 1);
  copy(data, buffer, bytes);
  size_t same = 0;
  while (same < bytes && data[same] == byte_at(first + same, seed)) ++same;
  free(data);
  return same == bytes;
}

static int equals(const void* buffer, const void* expected, size_t bytes) {
  void* data = malloc(bytes + 1);
  copy(data, buffer, bytes);
  const int same = memcmp(data, expected, bytes) == 0;
  free(data);
  return same;
}

enum { kThreads = 3 };

/* Each thread is given its number. */
static void on_threads(void* (*run)(void*)) {
  pthread_t threads[kThreads];
  for (size_t i = 0; i < kThreads; ++i)
    CHECK(pthread_create(&threads[i], NULL, run, (void*)i) == 0);
  for (size_t i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

/* ---- One process ---- */

static void test_memory(void) {
  systole_device_info_t info;
  systole_device_get_info(device, &info);
  CHECK(info.name[0] != '\0' && info.memory_free <= info.memory);
  CHECK(systole_device_is_gpu() == (strcmp(systole_device_component(), "basic") != 0));
  CHECK(systole_device_try_alloc(device, 2 * info.memory) == NULL);
  CHECK(systole_device_try_alloc(device, SIZE_MAX) == NULL);
  CHECK(systole_device_alloc(device, 0) == NULL);

  for (int kind = 0; kind < N_KINDS; ++kind) {
    char* buffer = make(kind, 1000);
    int found = -7;
    CHECK((int)systole_memory_kind(buffer + 999, &found) == (kind < DEVICE ? kind : DEVICE));
    CHECK(found == (kind < DEVICE ? -1 : kind == DEVICE ? device : other_device()));
    CHECK(kind == HOST || (uintptr_t)buffer % 256 == 0);
    drop(kind, buffer);
  }

  void* blocks[20];
  for (size_t i = 0; i < COUNT(blocks); ++i)
    fill(blocks[i] = make(DEVICE, i * i * 500), i * i * 500, i);
  for (size_t i = 0; i < COUNT(blocks); ++i)
    CHECK_THAT(holds(blocks[i], i * i * 500, i, 0), "block %zu", i);
  void* last = blocks[COUNT(blocks) - 1];
  drop(DEVICE, last);
  CHECK(make(DEVICE, (size_t)19 * 19 * 500) == last);
  for (size_t i = 0; i < COUNT(blocks); ++i) drop(DEVICE, blocks[i]);
}

static void test_copies(void) {
  enum { kBytes = 20000, kRow = 100, kRows = 5, kFrom = 301, kTo = 150 };
  for (int from = 0; from < N_KINDS; ++from) {
    for (int to = 0; to < N_KINDS; ++to) {
      char *source = make(from, kBytes), *dest = make(to, kBytes);
      fill(source, kBytes, 1);
      copy(dest, source + 3, kBytes - 3);
      CHECK_THAT(holds(dest, kBytes - 3, 1, 3), "from kind %d to %d", from, to);
      systole_stream_copy_2d(stream, dest, kTo, source, kFrom, kRow, kRows);
      for (size_t row = 0; row < kRows; ++row) {
        CHECK_THAT(holds(dest + row * kTo, kRow, 1, row * kFrom) &&
                       holds(dest + row * kTo + kRow, kTo - kRow, 1, 3 + row * kTo + kRow),
                   "row %zu from kind %d to %d", row, from, to);
      }
      drop(from, source);
      drop(to, dest);
    }
  }
}

struct order {
  int* next;
  int mine;
};

static void in_order(void* argument) {
  const struct order* order = argument;
  CHECK((*order->next)++ == order->mine);
}

/* A relay through many streams on both devices, held together by events alone. */
static void* relay(void* argument) {
  enum { kStreams = 50, kBytes = 4096 };
  const size_t seed = (size_t)argument;
  unsigned char *first = make(PINNED, kBytes), *last = make(PINNED, kBytes);
  for (size_t i = 0; i < kBytes; ++i) first[i] = byte_at(i, seed), last[i] = 0;
  void* buffers[kStreams];
  systole_event_t event = systole_event_create(device);
  CHECK(systole_event_test(event));
  for (int i = 0; i < kStreams; ++i) {
    systole_stream_t step = systole_stream_create(i % 2 ? other_device() : device);
    buffers[i] = i == kStreams - 1 ? last : make(DEVICE + i % 2, kBytes);
    systole_stream_wait_event(step, event);
    systole_event_destroy(event);
    systole_stream_copy(step, buffers[i], i == 0 ? first : buffers[i - 1], kBytes);
    event = systole_event_create(systole_stream_device(step));
    systole_event_record(event, step);
    systole_stream_destroy(step);
  }
  systole_event_wait(event);
  systole_event_destroy(event);
  CHECK(memcmp(first, last, kBytes) == 0);
  for (int i = 0; i < kStreams; ++i) systole_device_free(buffers[i]);
  systole_device_free(first);
  return NULL;
}

static void add_one(void* arguments) { ++*(long*)systole_kernel_pointer(*(long**)arguments); }

static void test_streams(void) {
  on_threads(relay);

  long *counter = make(DEVICE, sizeof(long)), *pinned = make(PINNED, sizeof(long));
  *pinned = 0;
  int next = 0;
  struct order orders[20];
  for (int i = 0; i < (int)COUNT(orders); ++i) {
    orders[i] = (struct order){&next, i};
    systole_stream_copy(stream, counter, pinned, sizeof(long));
    systole_stream_callback(stream, in_order, &orders[i]);
  }
  CHECK(next == 0); /* only a wait, a test or progress runs them */
  systole_stream_wait(stream);
  CHECK(next == (int)COUNT(orders) && systole_stream_test(stream));
  CHECK((systole_stream_native(stream) != stream) == systole_device_is_gpu());

  if (!systole_device_is_gpu()) {
    for (int i = 0; i < 20; ++i) systole_stream_launch(stream, add_one, &counter, sizeof counter);
    copy(pinned, counter, sizeof(long));
    CHECK(*pinned == 20);
  }
  drop(DEVICE, counter);
  drop(PINNED, pinned);
}

/* ---- Channels ---- */

static void exchange(void* dest, size_t capacity, int from, const void* source, size_t bytes,
                     int to) {
  size_t received = SIZE_MAX;
  systole_request_t requests[] = {systole_irecv(WORLD, dest, capacity, from, 5, &received),
                                  systole_isend(WORLD, source, bytes, to, 5)};
  for (size_t i = 0; i < COUNT(requests); ++i) systole_wait(&requests[i]);
  CHECK_THAT(received == bytes, "%zu bytes came, of %zu", received, bytes);
}

/* Memory that the program gets from the GPU's driver, which is not in Systole's pool. */
static void test_foreign_packets(void) {
  enum { kBytes = 300000 };
  void* driver = systole_device_is_gpu() ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
  if (driver == NULL) return;
  int (*allocate)(void**, size_t) = (int (*)(void**, size_t))dlsym(driver, "cuMemAlloc_v2");
  int (*release)(void*) = (int (*)(void*))dlsym(driver, "cuMemFree_v2");
  systole_device_select(device);
  for (size_t round = 0; round < 2; ++round) {
    void *source = NULL, *dest = NULL;
    CHECK(allocate(&source, kBytes) == 0 && allocate(&dest, kBytes) == 0);
    CHECK(systole_memory_kind(source, NULL) == SYSTOLE_MEMORY_DEVICE);
    fill(source, kBytes, round + (size_t)me);
    exchange(dest, kBytes, left, source, kBytes, right);
    CHECK(holds(dest, kBytes, round + (size_t)left, 0));
    CHECK(release(source) == 0 && release(dest) == 0);
  }
}

static void test_channels(void) {
  /* Around the size of a notice, the eager limit, and more chunks than are in flight. */
  static const size_t sizes[] = {0, 1, 8191, 32768, 32769, 700001};
  enum { kMost = 700001, kSpare = 9000 };
  for (int from = 0; from < N_KINDS; ++from) {
    char* source = make(from, kMost);
    fill(source, kMost, (size_t)me);
    for (int to = 0; to < OTHER_DEVICE; ++to) {
      char* dest = make(to, kMost + kSpare);
      for (size_t i = 0; i < COUNT(sizes); ++i) {
        const size_t bytes = sizes[i];
        const int to_self = (from + to + (int)i) % 4 == 0;
        fill(dest, bytes + kSpare, 99);
        exchange(dest, bytes + i % 2 * kSpare, to_self ? me : left, source, bytes,
                 to_self ? me : right);
        CHECK_THAT(holds(dest, bytes, (size_t)(to_self ? me : left), 0) &&
                       holds(dest + bytes, kSpare, 99, bytes),
                   "%zu bytes from kind %d to %d", bytes, from, to);
      }
      drop(to, dest);
    }
    drop(from, source);
  }

  /* Packets of all kinds and sizes under one tag keep their order. */
  enum { kPackets = 24, kLarge = 50000 };
  void *sources[kPackets], *dests[kPackets];
  size_t received[kPackets];
  systole_request_t requests[2 * kPackets];
  for (int i = 0; i < kPackets; ++i) {
    fill(sources[i] = make(i % 3, kLarge), kLarge, (size_t)i);
    dests[i] = make(i / 3 % 3, kLarge);
  }
  for (int i = 0; i < kPackets; ++i) {
    requests[i] = systole_isend(WORLD, sources[i], i % 4 == 0 ? kLarge : 100 + (size_t)i, right, 6);
  }
  for (int i = 0; i < kPackets; ++i) {
    requests[kPackets + i] = systole_irecv(WORLD, dests[i], kLarge, left, 6, &received[i]);
  }
  for (size_t i = 0; i < COUNT(requests); ++i) systole_wait(&requests[i]);
  for (int i = 0; i < kPackets; ++i) {
    CHECK_THAT(received[i] == (i % 4 == 0 ? kLarge : 100 + (size_t)i) &&
                   holds(dests[i], received[i], (size_t)i, 0),
               "packet %d", i);
    drop(i % 3, sources[i]);
    drop(i / 3 % 3, dests[i]);
  }
  test_foreign_packets();
}

/* A column of one PE's matrix becomes a row of the next one's. */
static void test_schedules(void) {
  enum { kSide = 200, kCell = 200, kRow = kSide * kCell };
  for (int kind = HOST; kind <= DEVICE; kind += DEVICE) {
    char *matrix = make(DEVICE, (size_t)2 * kRow), *row = make(kind, kRow);
    systole_schedule_t schedule = systole_schedule_create(WORLD, 0);
    systole_schedule_append(schedule, SYSTOLE_SCHEDULE_RECV, left, row,
                            systole_layout_contiguous(kRow), NULL, NULL, NULL, NULL);
    systole_schedule_append(schedule, SYSTOLE_SCHEDULE_SEND, right, matrix,
                            systole_layout_strided(kSide, kCell, (ptrdiff_t)2 * kCell), NULL, NULL,
                            NULL, NULL);
    systole_schedule_commit(schedule);
    for (size_t run = 0; run < 2; ++run) {
      fill(matrix, (size_t)2 * kRow, run + (size_t)me);
      systole_schedule_execute(schedule, 1);
      for (size_t i = 0; i < kSide; i += 66)
        CHECK(holds(row + i * kCell, kCell, run + (size_t)left, 2 * i * kCell));
    }
    systole_schedule_free(&schedule);
    drop(kind, row);
    drop(DEVICE, matrix);
  }
}

/* ---- The symmetric device heap ---- */

static void* symmetric(size_t bytes) {
  return shmem_malloc_with_hints(bytes, SHMEMX_MALLOC_DEVICE);
}

static void check_transfers(char* remote, int kind, size_t bytes) {
  char* local = make(kind, bytes);
  for (size_t nbi = 0; nbi < 2; ++nbi) {
    fill(local, bytes, nbi + (size_t)me);
    (nbi ? shmem_putmem_nbi : shmem_putmem)(remote, local, bytes, right);
    shmem_barrier_all();
    CHECK_THAT(holds(remote, bytes, nbi + (size_t)left, 0), "put of %zu bytes from kind %d", bytes,
               kind);
    fill(local, bytes, 99);
    (nbi ? shmem_getmem_nbi : shmem_getmem)(local, remote, bytes, right);
    if (nbi) shmem_quiet();
    CHECK_THAT(holds(local, bytes, nbi + (size_t)me, 0), "get of %zu bytes to kind %d", bytes,
               kind);
    shmem_barrier_all();
  }
  drop(kind, local);
}

static void check_strides(char* remote, int kind) {
  char* local = make(kind, 100);
  fill(local, 100, (size_t)me);
  fill(remote, 100, 99);
  shmem_barrier_all();
  shmem_ibput8(remote, local, 10, 7, 4, 3, right);
  shmem_barrier_all();
  shmem_ibget8(local + 50, remote, 5, 10, 4, 3, right);
  for (size_t i = 0; i < 3; ++i) {
    CHECK(holds(remote + 10 * i, 4, (size_t)left, 7 * i) &&
          holds(remote + 10 * i + 4, 6, 99, 10 * i + 4));
    CHECK(holds(local + 50 + 5 * i, 4, (size_t)me, 7 * i));
  }
  shmem_barrier_all();
  drop(kind, local);
}

static void test_rma(void) {
  enum { kLarge = 600001 };
  char *on_device = symmetric(kLarge), *on_host = shmem_malloc(kLarge);
  CHECK(systole_memory_kind(on_device, NULL) == SYSTOLE_MEMORY_DEVICE);
  CHECK(shmem_addr_accessible(on_device, right) && shmem_ptr(on_device, me) == on_device);
  for (int kind = 0; kind < N_KINDS; ++kind) {
    check_transfers(on_device + 1, kind, 13);
    check_transfers(on_device, kind, kLarge);
    check_strides(on_device, kind);
  }
  check_transfers(on_host, DEVICE, kLarge);
  check_strides(on_host, DEVICE);

  shmem_long_p((long*)on_device, 40 + me, right);
  shmem_barrier_all();
  CHECK(shmem_long_g((long*)on_device, me) == 40 + left);
  static const long constant = 77;
  shmem_long_get((long*)on_device + 1, &constant, 1, right);
  CHECK(equals(on_device + sizeof(long), &constant, sizeof constant));
  shmem_barrier_all();

  /* Whoever sees a signal in host memory sees the data, with a fence as well. */
  static uint64_t signal;
  char* local = make(DEVICE, kLarge);
  fill(local, kLarge, (size_t)me);
  shmem_putmem_signal(on_device, local, kLarge, &signal, 1, SHMEM_SIGNAL_SET, right);
  shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, 1);
  CHECK(holds(on_device, kLarge, (size_t)left, 0));
  shmem_barrier_all();
  shmem_putmem_nbi(on_device, local + 1, kLarge - 1, right);
  shmem_fence();
  shmem_uint64_p(&signal, 2, right);
  shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, 2);
  CHECK(holds(on_device, kLarge - 1, (size_t)left, 1));

  /* The heap grows, and a full one says so on every PE. */
  on_device = shmem_realloc(on_device, 5 << 20);
  CHECK(holds(on_device, kLarge - 1, (size_t)left, 1));
  check_transfers(on_device + (5 << 20) - 1000, DEVICE, 1000);
  CHECK(symmetric((size_t)1 << 50) == NULL);
  drop(DEVICE, local);
  shmem_free(on_host);
  shmem_free(on_device);
}

static void test_atomics(void) {
  enum { kEach = 20 };
  uint64_t* wide = symmetric(64);
  uint32_t* narrow = (uint32_t*)(wide + 2);
  const uint64_t zeros[8] = {0}, high = (uint64_t)1 << 40;
  copy(wide, zeros, sizeof zeros);
  shmem_barrier_all();

  /* Each ticket is drawn once, so their sum is known. */
  static long sum, total;
  for (int i = 0; i < kEach; ++i) sum += (long)shmem_uint64_atomic_fetch_inc(wide, 0);
  shmem_long_sum_reduce(WORLD, &total, &sum, 1);
  const long tickets = (long)kEach * n_pes;
  CHECK(total == tickets * (tickets - 1) / 2);

  ++wide;
  shmem_uint64_atomic_set(wide, high + 12, right);
  shmem_quiet();
  CHECK(shmem_uint64_atomic_compare_swap(wide, 12, 5, right) == high + 12);
  CHECK(shmem_uint64_atomic_compare_swap(wide, high + 12, high + 6, right) == high + 12);
  CHECK(shmem_uint64_atomic_fetch_and(wide, high + 3, right) == high + 6);
  CHECK(shmem_uint64_atomic_fetch_or(wide, 10, right) == high + 2);
  CHECK(shmem_uint64_atomic_fetch_xor(wide, 3, right) == high + 10);
  CHECK(shmem_uint64_atomic_swap(wide, 1, right) == high + 9);
  shmem_putmem_signal(narrow + 2, &high, sizeof high, wide, 4, SHMEM_SIGNAL_ADD, right);
  shmem_quiet();
  CHECK(shmem_uint64_atomic_fetch(wide, right) == 5);

  CHECK(shmem_uint32_atomic_swap(narrow, UINT32_MAX, right) == 0);
  CHECK(shmem_uint32_atomic_fetch_add(narrow, 7, right) == UINT32_MAX);
  CHECK(shmem_uint32_atomic_compare_swap(narrow, 6, 12, right) == 6);
  CHECK(shmem_uint32_atomic_fetch_xor(narrow, 5, right) == 12);
  shmem_barrier_all();
  CHECK(equals(narrow, (uint32_t[]){9, 0}, 8) && equals(narrow + 2, &high, sizeof high));

  uint32_t* fetched = make(DEVICE, sizeof *fetched);
  shmem_uint32_atomic_fetch_nbi(fetched, narrow, right);
  shmem_quiet();
  CHECK(equals(fetched, (uint32_t[]){9}, sizeof *fetched));
  drop(DEVICE, fetched);
  shmem_free(wide - 1);
}

/* ---- Several threads at once ---- */

enum { kThreadBytes = 40000, kThreadRounds = 5 };
static long* shared_counter;
static char* shared_blocks;

static void* communicate(void* argument) {
  const size_t thread = (size_t)argument;
  char *source = make(DEVICE, kThreadBytes), *dest = make((int)thread, kThreadBytes);
  for (size_t round = 0; round < kThreadRounds; ++round) {
    const size_t bytes = kThreadBytes >> round % 2, seed = 10 * round + thread;
    fill(source, bytes, seed);
    systole_request_t receive = systole_irecv(WORLD, dest, bytes, left, 100 + thread, NULL);
    systole_send(WORLD, source, bytes, right, 100 + thread);
    systole_wait(&receive);
    CHECK(holds(dest, bytes, seed, 0));
    shmem_putmem_nbi(shared_blocks + thread * kThreadBytes, source, bytes, right);
    shmem_long_atomic_inc(shared_counter, 0);
    shmem_quiet();
    shmem_getmem(dest, shared_blocks + thread * kThreadBytes + 1, bytes - 1, right);
    CHECK(holds(dest, bytes - 1, seed, 1));
  }
  drop(DEVICE, source);
  drop((int)thread, dest);
  return NULL;
}

static void test_threads(void) {
  shared_counter = symmetric(sizeof(long));
  shared_blocks = symmetric((size_t)kThreads * kThreadBytes);
  copy(shared_counter, (long[]){0}, sizeof(long));
  shmem_barrier_all();
  on_threads(communicate);
  shmem_barrier_all();
  CHECK(shmem_long_atomic_fetch(shared_counter, 0) == (long)kThreads * kThreadRounds * n_pes);
  shmem_free(shared_blocks);
  shmem_free(shared_counter);
}

/* ---- Collectives: each has to give on the device what it gives on the host ---- */

enum operation {
  BROADCAST,
  SCATTER,
  GATHER,
  ALLGATHER,
  ALLGATHERV,
  ALLTOALL,
  ALLTOALLS,
  ALLTOALLV,
  REDUCE,
  ALLREDUCE,
  INSCAN,
  EXSCAN,
  IN_PLACE,
  N_OPERATIONS
};

struct call {
  int operation;
  size_t count;
  systole_type_t type;
  systole_reduction_t reduction;
};

static void run_call(struct call call, void* dest, void* source) {
  const size_t size = systole_type_size(call.type), bytes = call.count * size;
  const int root = n_pes - 1;
  size_t parts[n_pes], pairs[n_pes];
  for (int pe = 0; pe < n_pes; ++pe) {
    parts[pe] = call.count * (size_t)(pe % 3) / 2;
    pairs[pe] = call.count * (size_t)((pe + me) % 3) / 2;
  }
  switch (call.operation) {
    case BROADCAST: systole_broadcast(WORLD, dest, source, bytes, root); break;
    case SCATTER: systole_scatter(WORLD, dest, me == root ? source : NULL, bytes, root); break;
    case GATHER: systole_gather(WORLD, me == root ? dest : NULL, source, bytes, root); break;
    case ALLGATHER: systole_allgather(WORLD, dest, source, bytes); break;
    case ALLGATHERV: systole_allgatherv(WORLD, dest, parts, NULL, source, size); break;
    case ALLTOALL: systole_alltoall(WORLD, dest, source, bytes); break;
    case ALLTOALLS: systole_alltoalls(WORLD, dest, source, 2, 3, call.count / 3, size); break;
    case ALLTOALLV: systole_alltoallv(WORLD, dest, pairs, NULL, source, pairs, NULL, size); break;
    case REDUCE:
      systole_reduce(WORLD, dest, source, call.count, call.type, call.reduction, root);
      break;
    case ALLREDUCE:
      systole_allreduce(WORLD, dest, source, call.count, call.type, call.reduction);
      break;
    case INSCAN: systole_inscan(WORLD, dest, source, call.count, call.type, call.reduction); break;
    case EXSCAN: systole_exscan(WORLD, dest, source, call.count, call.type, call.reduction); break;
    default: systole_allreduce(WORLD, source, source, call.count, call.type, call.reduction);
  }
}

static void compare_with_host(struct call call, int source_kind) {
  const size_t bytes =
      call.count * systole_type_size(call.type) * (call.operation < REDUCE ? (size_t)n_pes : 1);
  void *source = malloc(bytes), *dest = calloc(bytes, 1);
  for (size_t i = 0; i < bytes; ++i) ((unsigned char*)source)[i] = byte_at(i, (size_t)me);
  /* Small whole numbers, none 0, whose sums and products are exact in any order. */
  if (call.type == SYSTOLE_FLOAT || call.type == SYSTOLE_COMPLEX_FLOAT) {
    for (size_t i = 0; i < bytes / 4; ++i)
      ((float*)source)[i] = (float)(byte_at(i, (size_t)me) % 4 * 2 - 3);
  } else if (call.type > SYSTOLE_FLOAT) {
    for (size_t i = 0; i < bytes / 8; ++i)
      ((double*)source)[i] = byte_at(i, (size_t)me) % 4 * 2 - 3;
  }
  void *device_source = make(source_kind, bytes), *device_dest = make(DEVICE, bytes);
  copy(device_source, source, bytes);
  copy(device_dest, dest, bytes);
  run_call(call, dest, source);
  run_call(call, device_dest, device_source);
  CHECK_THAT(equals(device_dest, dest, bytes) && equals(device_source, source, bytes),
             "operation %d on %zu of type %d, reduction %d", call.operation, call.count, call.type,
             call.reduction);
  drop(source_kind, device_source);
  drop(DEVICE, device_dest);
  free(source);
  free(dest);
}

static void test_collectives(void) {
  for (int operation = 0; operation < N_OPERATIONS; ++operation) {
    compare_with_host((struct call){operation, 7, SYSTOLE_INT32, SYSTOLE_SUM}, DEVICE);
    /* Enough for a reduction to have several slices, the last of them short. */
    const size_t count = operation < REDUCE ? 9001 : 70001;
    compare_with_host((struct call){operation, count, SYSTOLE_UINT64, SYSTOLE_XOR}, DEVICE);
  }
  compare_with_host((struct call){ALLREDUCE, 100, SYSTOLE_DOUBLE, SYSTOLE_SUM}, HOST);

  /* A scan has both the kernel and the identity. */
  for (int type = 0; type <= SYSTOLE_COMPLEX_DOUBLE; ++type) {
    for (int reduction = 0; type != SYSTOLE_LONG_DOUBLE && systole_reduction_valid(reduction, type);
         ++reduction) {
      /* A complex product may be zero in one part, with a sign that depends on the order. */
      if (type >= SYSTOLE_COMPLEX_FLOAT && reduction == SYSTOLE_PROD && n_pes > 3) continue;
      compare_with_host((struct call){EXSCAN, 300, type, reduction}, DEVICE);
    }
  }

  /* OpenSHMEM's own on the device heap, on a smaller team, while another is in flight. */
  long* words = symmetric(4 * sizeof(long));
  copy(words, (long[]){me, 0, 1, 0}, 4 * sizeof(long));
  shmem_team_t evens;
  const long members = (n_pes + 1) / 2;
  shmem_team_split_strided(WORLD, 0, 2, (int)members, NULL, 0, &evens);
  systole_request_t all =
      systole_iallreduce(WORLD, words + 3, words + 2, 1, SYSTOLE_INT64, SYSTOLE_SUM);
  if (me % 2 == 0) shmem_long_sum_reduce(evens, words + 1, words, 1);
  systole_wait(&all);
  CHECK(equals(words, (long[]){me, me % 2 ? 0 : members * (members - 1), 1, n_pes},
               4 * sizeof(long)));
  shmem_team_destroy(evens);
  shmem_free(words);
}

/* A PE that has never used a device gets a packet from one, and answers it. */
static void test_first_use(void) {
  enum { kBytes = 100000 };
  static unsigned char data[kBytes];
  if (me == 1) {
    CHECK(systole_recv(WORLD, data, kBytes, 0, 1) == kBytes &&
          data[kBytes - 1] == byte_at(kBytes - 1, 3));
    systole_send(WORLD, data + 1, kBytes - 1, 0, 1);
    return;
  }
  device = systole_device_selected();
  stream = systole_stream_create(device);
  if (me != 0 || n_pes == 1) return;
  void* buffer = make(DEVICE, kBytes);
  fill(buffer, kBytes, 3);
  systole_send(WORLD, buffer, kBytes, 1, 1);
  CHECK(systole_recv(WORLD, buffer, kBytes, 1, 1) == kBytes - 1 && holds(buffer, kBytes - 1, 3, 1));
  drop(DEVICE, buffer);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } parts[] = {{"memory", test_memory},          {"copies", test_copies},
               {"streams", test_streams},        {"channels", test_channels},
               {"schedules", test_schedules},    {"rma", test_rma},
               {"atomics", test_atomics},        {"threads", test_threads},
               {"collectives", test_collectives}};
  int provided;
  shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided);
  me = shmem_my_pe();
  n_pes = shmem_n_pes();
  left = (me + n_pes - 1) % n_pes;
  right = (me + 1) % n_pes;
  test_first_use();
  if (stream == NULL) stream = systole_stream_create(device = systole_device_selected());

  int run = 0;
  for (size_t i = 0; i < COUNT(parts); ++i) {
    int wanted = argc == 1;
    for (int j = 1; j < argc; ++j) wanted |= strcmp(argv[j], parts[i].name) == 0;
    if (wanted) parts[i].run();
    run += wanted;
  }
  CHECK_THAT(argc == 1 || run == argc - 1, "an argument names no part of the suite");
  if (me == 0) printf("component %s\n", systole_device_component());
  shmem_finalize();
  return checks_done();
}
