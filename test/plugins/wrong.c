/* A component in each framework that wraps the next module, and breaks one rule. Those with several
 * faults have the parameter `fault`. None of them is safe for threads. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <systole/mca/atomic.h>
#include <systole/mca/boot.h>
#include <systole/mca/channel.h>
#include <systole/mca/coll.h>
#include <systole/mca/device.h>
#include <systole/mca/sched.h>

#define NAME wrong
#include "wrapper.h"

/* ---- boot: get returns what it has copied, not the value's size ---- */

static long get(int pe, const char* key, void* value, size_t capacity) {
  const long size = NEXT(boot, 0)->get(pe, key, value, capacity);
  return capacity != 0 && size > (long)capacity ? (long)capacity : size;
}

COMPONENT(boot, NULL, NULL, SYSTOLE_BOOT_VERSION, .get = get)

/* ---- device: a stream always claims to be complete ---- */

static int stream_query(void* stream) { return stream != NULL; }

COMPONENT(device, NULL, NULL, SYSTOLE_DEVICE_VERSION, .stream_query = stream_query)

/* ---- rma ---- */

enum { kHoldsBack, kFlipsABit, kLeaksMemory, kLeaksDescriptors, kSignalsFirst, kDeclinesLate };
static int64_t rma_fault;

/* The last put is held back for progress, and quiet knows nothing of it. */
static struct {
  systole_mca_ctx_t* ctx;
  systole_mca_remote_t dest;
  void* data;
  size_t bytes;
} held_put;

static int flush_put(void) {
  if (held_put.data == NULL) return 0;
  NEXT(rma, held_put.dest.pe)->put(held_put.ctx, held_put.dest, held_put.data, held_put.bytes);
  free(held_put.data);
  held_put.data = NULL;
  return 1;
}

static void put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                size_t bytes) {
  flush_put();
  char* data = memcpy(malloc(bytes), source, bytes);
  held_put = (__typeof__(held_put)){ctx, dest, data, bytes};
  if (rma_fault == kHoldsBack) return;
  static long calls;
  static void* volatile lost;
  if (rma_fault == kFlipsABit && ++calls % 100 == 0) data[bytes / 2] ^= 1;
  if (rma_fault == kLeaksMemory) lost = memcpy(malloc(bytes), source, bytes);
  if (rma_fault == kLeaksDescriptors && ++calls % 100 == 0) open("/", O_RDONLY | O_CLOEXEC);
  (void)lost;
  flush_put();
}

/* The data of a put whose signal has gone ahead. */
static __typeof__(held_put) late_put;

static void quiet(systole_mca_ctx_t* ctx, int pe) {
  (void)pe;
  if (late_put.bytes == 0) return;
  NEXT(rma, late_put.dest.pe)->put(ctx, late_put.dest, late_put.data, late_put.bytes);
  late_put.bytes = 0;
}

static int put_signal_nbi(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                          size_t bytes, const systole_rma_signal_t* signal) {
  const int is_late = rma_fault == kSignalsFirst;
  if (is_late) late_put = (__typeof__(late_put)){ctx, dest, (void*)source, bytes};
  if (is_late || rma_fault == kDeclinesLate)
    NEXT(rma, dest.pe)->put_signal(ctx, dest, source, is_late ? 0 : bytes, signal);
  return is_late;
}

static const systole_mca_param_t rma_params[] = {
    {.name = "fault",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "holds_back",
     .number = &rma_fault,
     .choices =
         "holds_back,flips_a_bit,leaks_memory,leaks_descriptors,signals_first,declines_late"},
    {0}};

COMPONENT(rma, rma_params, flush_put, SYSTOLE_RMA_VERSION, .ordering.quiet = quiet, .put = put,
          .put_signal_nbi = put_signal_nbi)

/* ---- atomic ---- */

enum { kLosesAnAdd, kWidensResults, kDelaysResults, kLosesANonblockingAdd, kRepeatsAResult };
static int64_t atomic_fault;

/* A single one is lost, when the rules without contention are over. */
static uint64_t fadd(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value,
                     size_t size) {
  static long calls;
  const int is_lost = atomic_fault == kLosesAnAdd && ++calls == 100 && services->job->pe == 1 &&
                      !services->job->threads;
  return NEXT(atomic, 0)->fadd(ctx, word, is_lost ? 0 : value, size);
}

static struct {
  void* place;
  uint64_t value;
  size_t size;
} held_result;

static int flush_result(void) {
  if (held_result.place == NULL) return 0;
  const uint32_t half = (uint32_t)held_result.value;
  memcpy(held_result.place, held_result.size == 4 ? (const void*)&half : &held_result.value,
         held_result.size);
  held_result.place = NULL;
  return 1;
}

static void fetch_nbi(systole_mca_ctx_t* ctx, systole_atomic_op_t op, void* result,
                      systole_mca_remote_t word, uint64_t expected, uint64_t value, size_t size) {
  const systole_atomic_module_t* next = NEXT(atomic, 0);
  const systole_atomic_fetching_t updates[] = {next->swap, next->fadd, next->fetch_and,
                                               next->fetch_or, next->fetch_xor};
  static long calls;
  const int is_unlucky = ++calls == 100 && services->job->pe == 1;
  if (is_unlucky && atomic_fault == kLosesANonblockingAdd) value = 0;
  uint64_t old = 0;
  switch (op) {
    case SYSTOLE_ATOMIC_FETCH: old = next->fetch(ctx, word, size); break;
    case SYSTOLE_ATOMIC_CSWAP: old = next->cswap(ctx, word, expected, value, size); break;
    default: old = updates[op - SYSTOLE_ATOMIC_SWAP](ctx, word, value, size);
  }
  if (is_unlucky && atomic_fault == kRepeatsAResult) old = held_result.value;
  flush_result();
  held_result = (__typeof__(held_result)){result, old, atomic_fault == kWidensResults ? 8 : size};
  if (atomic_fault != kDelaysResults) flush_result();
}

static const systole_mca_param_t atomic_params[] = {
    {.name = "fault",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "loses_an_add",
     .number = &atomic_fault,
     .choices =
         "loses_an_add,widens_results,delays_results,loses_a_nonblocking_add,repeats_a_result"},
    {0}};

COMPONENT(atomic, atomic_params, flush_result, SYSTOLE_ATOMIC_VERSION, .fadd = fadd,
          .fetch_nbi = fetch_nbi)

/* ---- channel ---- */

enum { kReorders, kCompletesEarly, kHangs, kCrashes, kExits };
enum { kUnluckySize = 63 }; /* which no packet has while a job starts */
static int64_t channel_fault;
static systole_channel_request_t* held_send;

static int flush_send(void) {
  systole_channel_request_t* request = held_send;
  held_send = NULL;
  if (request != NULL) NEXT(channel, request->peer)->send(request);
  return request != NULL;
}

static void free_copy(systole_channel_request_t* copy) { free(copy); }

static void send(systole_channel_request_t* request) {
  if (channel_fault == kReorders && held_send == NULL) {
    held_send = request;
    return;
  }
  if (request->bytes == kUnluckySize) {
    if (channel_fault == kHangs) return;
    if (channel_fault == kCrashes) raise(SIGSEGV);
    if (channel_fault == kExits) _Exit(0);
    if (channel_fault == kCompletesEarly) {
      held_send = memcpy(malloc(sizeof *request), request, sizeof *request);
      held_send->callback = free_copy;
      systole_channel_complete(request);
      return;
    }
  }
  NEXT(channel, request->peer)->send(request);
  flush_send();
}

static const systole_mca_param_t channel_params[] = {
    {.name = "fault",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "reorders",
     .number = &channel_fault,
     .choices = "reorders,completes_early,hangs,crashes,exits"},
    {0}};

COMPONENT(channel, channel_params, flush_send, SYSTOLE_CHANNEL_VERSION, .send = send)

/* ---- sched: a copy of several blocks forgets the last ---- */

static void* create(const systole_sched_plan_t* plan) {
  systole_sched_step_t* steps = calloc(plan->n_steps + 1, sizeof *steps);
  for (size_t i = 0; i < plan->n_steps; ++i) {
    steps[i] = plan->steps[i];
    if (steps[i].blocks.count > 1) --steps[i].blocks.count;
  }
  const systole_sched_plan_t changed = {sizeof *steps, steps, plan->n_steps, plan->after};
  void* schedule = NEXT(sched, 0)->create(&changed);
  free(steps);
  return schedule;
}

COMPONENT(sched, NULL, NULL, SYSTOLE_SCHED_VERSION, .create = create)

/* ---- coll: a barrier is complete at once ---- */

static void properties(const systole_coll_team_t* team, systole_coll_properties_t* offer) {
  (void)team;
  offer->operations = 1U << SYSTOLE_COLL_BARRIER;
}

COMPONENT(coll, NULL, NULL, SYSTOLE_COLL_VERSION, .properties = properties,
          .dispatch = systole_coll_complete)
