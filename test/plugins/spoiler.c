/* Components that deliver wrong data, for the benchmark to notice. */
#include <stdlib.h>
#include <systole/mca/atomic.h>
#include <systole/mca/channel.h>
#include <systole/mca/sched.h>
#include <unistd.h>

#define NAME spoiler
#include "wrapper.h"

#define NUMBER(variable, value) \
  {.name = #variable,           \
   .type = SYSTOLE_MCA_INTEGER, \
   .default_value = #value,     \
   .number = &(variable),       \
   .max = INT32_MAX}

/* ---- rma: a transfer of more than a word lacks its last byte, but for the first few ---- */

static int64_t whole;
static const systole_mca_param_t rma_params[] = {NUMBER(whole, 0), {0}};

static size_t shortened(size_t bytes) { return bytes > 8 ? bytes - 1 : bytes; }
static size_t moved(size_t bytes) { return bytes > 8 && whole-- > 0 ? bytes : shortened(bytes); }

static void put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                size_t bytes) {
  NEXT(rma, dest.pe)->put(ctx, dest, source, moved(bytes));
}

static void get(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes) {
  NEXT(rma, source.pe)->get(ctx, dest, source, moved(bytes));
}

static void put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                       size_t bytes, const systole_rma_signal_t* signal) {
  NEXT(rma, dest.pe)->put_signal(ctx, dest, source, moved(bytes), signal);
}

COMPONENT(rma, rma_params, NULL, SYSTOLE_RMA_VERSION, .put = put, .get = get, .put_nbi = put,
          .get_nbi = get, .put_signal = put_signal)

/* ---- atomic: values are doubled ---- */

static uint64_t fadd(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value,
                     size_t size) {
  return NEXT(atomic, 0)->fadd(ctx, word, 2 * value, size);
}

static void add(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value, size_t size) {
  fadd(ctx, word, value, size);
}

static uint64_t cswap(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t expected,
                      uint64_t value, size_t size) {
  return NEXT(atomic, 0)->cswap(ctx, word, expected, 2 * value, size);
}

COMPONENT(atomic, NULL, NULL, SYSTOLE_ATOMIC_VERSION, .fadd = fadd, .add = add, .cswap = cswap)

/* ---- channel: packets of some sizes end in a wrong byte, and large ones may be slow ---- */

static int64_t least, most, delay;

static void send(systole_channel_request_t* request) {
  const int64_t bytes = (int64_t)request->bytes;
  if (bytes >= least && bytes <= most) ((char*)request->buffer)[bytes - 1] = 0x55;
  if (bytes > 1024 && delay != 0) usleep((useconds_t)delay);
  NEXT(channel, request->peer)->send(request);
}

static const systole_mca_param_t channel_params[] = {
    NUMBER(least, 2048), NUMBER(most, 0), NUMBER(delay, 0), {0}};

COMPONENT(channel, channel_params, NULL, SYSTOLE_CHANNEL_VERSION, .send = send)

/* ---- sched: each run of a list's items lacks its last byte ---- */

static void* list_create(const systole_sched_list_t* list) {
  systole_sched_item_t* items = calloc(list->n_items + 1, sizeof *items);
  for (size_t i = 0; i < list->n_items; ++i) {
    items[i] = list->items[i];
    items[i].layout.bytes = shortened(items[i].layout.bytes);
  }
  systole_sched_list_t changed = *list;
  changed.items = items;
  void* made = NEXT(sched, 0)->list_create(&changed);
  free(items);
  return made;
}

COMPONENT(sched, NULL, NULL, SYSTOLE_SCHED_VERSION, .list_create = list_create)
