/* dataflow_devices [FAULT or draw]: device VDPs, with every route between threads, devices and
 * processes. Its only kernel is a reduction, so it runs on any device component. */
#include <string.h>
#include <systole/device.h>

#include "dataflow.h"

enum { PACKETS = 12, MOST_WORDS = 3000, STAGES = 14 };

static uint64_t inputs[PACKETS][MOST_WORDS];
static _Thread_local int warm;

static void warm_up(void) { warm++; }
static size_t words_in(uint64_t packet) { return packet * packet * 977 % MOST_WORDS; }

static void upload(prt_vdp_t* vdp) {
  const uint64_t number = state_of(vdp)[0]++;
  static uint64_t reused[MOST_WORDS];
  memcpy(reused, inputs[number], sizeof reused);
  prt_packet_t* packet =
      prt_vdp_packet_new_host_to_device(vdp, words_in(number) * sizeof(uint64_t), reused);
  prt_vdp_channel_push(vdp, 0, packet);
  prt_vdp_packet_release(vdp, packet);
}

/* It pushes what its kernel has yet to write, and releases what that has yet to read. */
static void double_it(prt_vdp_t* vdp) {
  prt_packet_t* in = prt_vdp_channel_pop(vdp, 0);
  prt_packet_t* out = prt_vdp_packet_new(vdp, in->size, NULL);
  const size_t words = in->size / sizeof(uint64_t);
  const int on_device = vdp->tuple[1] < 0;
  CHECK(vdp->location == (on_device ? PRT_LOCATION_DEVICE : PRT_LOCATION_HOST));
  CHECK(warm == on_device && (vdp->stream != NULL) == on_device);
  if (words > 0) CHECK((systole_memory_kind(in->data, NULL) == SYSTOLE_MEMORY_DEVICE) == on_device);
  if (on_device) {
    systole_stream_reduce(prt_vdp_stream(vdp), out->data, in->data, in->data, words, SYSTOLE_UINT64,
                          SYSTOLE_SUM);
  } else {
    for (size_t i = 0; i < words; i++) ((uint64_t*)out->data)[i] = 2 * ((uint64_t*)in->data)[i];
  }
  prt_vdp_channel_push(vdp, 0, out);
  prt_vdp_packet_release(vdp, out);
  prt_vdp_packet_release(vdp, in);
}

static void verify(prt_vdp_t* vdp) {
  const uint64_t number = state_of(vdp)[0]++;
  prt_packet_t* in = prt_vdp_channel_pop(vdp, 0);
  CHECK(in->size == words_in(number) * sizeof(uint64_t));
  for (size_t i = 0; i < words_in(number); i++) {
    CHECK(((uint64_t*)in->data)[i] == inputs[number][i] << (STAGES - 2));
  }
  prt_vdp_packet_release(vdp, in);
}

static void routes(int devices, prt_config_value_t scheduling, int draws) {
  /* Threads 0 and 1, and devices -1 and `far`, are in different processes where there are two. */
  const int far = -1 - devices;
  const int places[STAGES] = {-1, -1, -2, 0, -1, far, far, 0, far, 1, -1, 1, -2, 0};
  prt_vsa_t* vsa = prt_vsa_new(1, devices, NULL, by_place);
  prt_vsa_config_set(vsa, PRT_VDP_SCHEDULING, scheduling);
  prt_vsa_device_warmup_func_set(vsa, warm_up);
  if (draws) prt_vsa_svg_file_set(vsa, "devices.svg");
  for (int i = 0; i < STAGES; i++) {
    const int last = i == STAGES - 1;
    const name_t name = {i, places[i]};
    add(vsa, name, PACKETS, i == 0 ? upload : last ? verify : double_it, i > 0, !last);
    if (i > 0) join(vsa, sizeof inputs[0], (name_t){i - 1, places[i - 1]}, 0, name, 0);
  }
  prt_vsa_run(vsa);
  prt_vsa_delete(vsa);
}

/* Within one device a packet is not copied, and the caller's device memory stays the caller's. */
static void lend(prt_vdp_t* vdp) {
  prt_packet_t* packet = prt_vdp_packet_new(vdp, 64, vdp->global_store);
  prt_vdp_channel_push(vdp, 0, packet);
  prt_vdp_packet_release(vdp, packet);
}

static void same_address(prt_vdp_t* vdp) {
  prt_packet_t* packet = prt_vdp_channel_pop(vdp, 0);
  CHECK(packet->data == vdp->global_store);
  prt_vdp_packet_release(vdp, packet);
}

static void no_copy(void* memory) {
  prt_vsa_t* vsa = prt_vsa_new(0, 1, memory, by_place);
  add(vsa, (name_t){0, -1}, 3, lend, 0, 1);
  add(vsa, (name_t){1, -1}, 3, same_address, 1, 0);
  join(vsa, 64, (name_t){0, -1}, 0, (name_t){1, -1}, 0);
  prt_vsa_run(vsa);
  prt_vsa_delete(vsa);
}

/* Far more than the device holds passes through it, unless the packets are kept. */
static void churn(prt_vdp_t* vdp) {
  for (int i = 0; i < 4; i++) {
    prt_packet_t* packet = prt_vdp_packet_new(vdp, *(size_t*)vdp->global_store, NULL);
    if (vdp->tuple[0] == 0) prt_vdp_packet_release(vdp, packet);
  }
}

static void memory(int keep) {
  systole_device_info_t info;
  systole_device_get_info(systole_device_selected(), &info);
  size_t size = info.memory / 3;
  prt_vsa_t* vsa = prt_vsa_new(0, 1, &size, by_place);
  add(vsa, (name_t){keep, -1}, 3, churn, 0, 0);
  prt_vsa_run(vsa);
  prt_vsa_delete(vsa);
}

static void push_large(prt_vdp_t* vdp) {
  prt_packet_t* packet = prt_vdp_packet_new(vdp, *(size_t*)vdp->global_store, NULL);
  prt_vdp_channel_push(vdp, 0, packet);
  prt_vdp_packet_release(vdp, packet);
}

/* Number 7 keeps its packets, and number 8 releases them twice. */
static void pop_large(prt_vdp_t* vdp) {
  prt_packet_t* packet = prt_vdp_channel_pop(vdp, 0);
  CHECK(packet->size == *(size_t*)vdp->global_store);
  if (vdp->tuple[0] != 7) prt_vdp_packet_release(vdp, packet);
  if (vdp->tuple[0] == 8) prt_vdp_packet_release(vdp, packet);
}

/* A producer is held back before the device is full. Where the device is small: `share` of it. */
static void pipeline(name_t from, name_t to, size_t share) {
  systole_device_info_t info;
  systole_device_get_info(systole_device_selected(), &info);
  size_t size = (info.memory < 24 << 20 ? info.memory : 24 << 20) / share;
  prt_vsa_t* vsa = prt_vsa_new(1, systole_device_count() > 1 ? 2 : 1, &size, by_place);
  add(vsa, from, 8, push_large, 0, 1);
  add(vsa, to, 8, pop_large, 1, 0);
  join(vsa, size, from, 0, to, 0);
  prt_vsa_run(vsa);
  prt_vsa_delete(vsa);
}

int main(int argc, char** argv) {
  const char* fault = argc > 1 ? argv[1] : "";
  shmem_init();
  if (strcmp(fault, "host_data") == 0) no_copy(inputs);
  if (strcmp(fault, "memory") == 0) memory(1);
  if (strcmp(fault, "number") == 0) prt_device_number(2, 2);
  if (strcmp(fault, "arrival") == 0) pipeline((name_t){0, 0}, (name_t){7, -1}, 3);
  if (strcmp(fault, "twice") == 0) pipeline((name_t){0, 0}, (name_t){8, -1}, 1 << 20);
  for (uint64_t packet = 0; packet < PACKETS; packet++) {
    for (size_t i = 0; i < MOST_WORDS; i++) inputs[packet][i] = stir(packet, i);
  }
  const int devices = systole_device_count() > 1 ? 2 : 1;
  routes(devices, PRT_VDP_SCHEDULING_LAZY, strcmp(fault, "draw") == 0);
  routes(devices, PRT_VDP_SCHEDULING_AGGRESSIVE, 0);
  void* own = systole_device_alloc(systole_device_selected(), 64);
  const int selected = systole_device_selected();
  no_copy(own);
  CHECK(systole_device_selected() == selected);
  systole_device_free(own);
  if (!systole_device_is_gpu()) memory(0);
  pipeline((name_t){0, 0}, (name_t){1, -1}, 1);
  pipeline((name_t){0, -1}, (name_t){1, -1}, 6);
  pipeline((name_t){0, -1}, (name_t){1, -2}, 6);

  shmem_finalize();
  return checks_done();
}
