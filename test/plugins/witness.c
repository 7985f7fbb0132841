/* channel/witness wraps the next module, and says at the end whether the progress thread has
 * called it. It has the flag SYSTOLE_MCA_CONCURRENT only if its parameter says so. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <systole/mca/channel.h>

extern const systole_mca_component_t mca_channel_witness_component;

static const systole_mca_services_t* services;
static int64_t concurrent;
static _Atomic int saw_the_thread;

static int note_caller(void) {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  if (strcmp(name, "systole-advance") == 0) saw_the_thread = 1;
  return 0;
}

static void send(systole_channel_request_t* request) {
  const systole_channel_module_t* next =
      services->next(&mca_channel_witness_component, request->peer);
  note_caller();
  next->send(request);
}

static const char* init(const systole_mca_services_t* given, int slot) {
  (void)slot;
  services = given;
  return NULL;
}

static const systole_mca_module_t* query(int* priority, const char** reason) {
  static systole_channel_module_t module = {
      .base = {.version = SYSTOLE_CHANNEL_VERSION, .progress = note_caller}, .send = send};
  (void)priority, (void)reason;
  module.base.flags = SYSTOLE_MCA_WRAPS | (concurrent ? SYSTOLE_MCA_CONCURRENT : 0);
  return &module.base;
}

static void finalize(void) {
  puts(saw_the_thread ? "witness: called by the progress thread"
                      : "witness: called by the program alone");
}

static const systole_mca_param_t params[] = {{.name = "concurrent",
                                              .type = SYSTOLE_MCA_BOOLEAN,
                                              .default_value = "no",
                                              .number = &concurrent},
                                             {0}};

const systole_mca_component_t mca_channel_witness_component = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .priority = 100,
    .param_size = sizeof *params,
    .params = params,
    .init = init,
    .query = query,
    .finalize = finalize};
