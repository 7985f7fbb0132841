/* Wraps the channel modules and counts packets. Each PE prints what it sent under the name of the
 * user's function: "sent FUNCTION PE PACKETS PEERS". */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systole/mca/channel.h>

enum { kFunctions = 32 };

extern const systole_mca_component_t mca_channel_counter_component;

static const systole_mca_services_t* services;
static struct Count {
  const char* function;
  long packets;
  char* peers;
} counts[kFunctions];

static const systole_channel_module_t* next(int pe) {
  return services->next(&mca_channel_counter_component, pe);
}

static void send(systole_channel_request_t* request) {
  struct Count* count = counts;
  while (count->function != NULL && strcmp(count->function, request->function) != 0) ++count;
  if (count == counts + kFunctions - 1) services->fatal("too many functions to count");
  if (count->function == NULL)
    *count = (struct Count){request->function, 0, calloc((size_t)services->job->n_pes, 1)};
  ++count->packets;
  count->peers[request->peer] = 1;
  next(request->peer)->send(request);
}

static const char* init(const systole_mca_services_t* given, int slot) {
  (void)slot;
  services = given;
  return NULL;
}

static const systole_mca_module_t* query(int* priority, const char** reason) {
  static const systole_channel_module_t module = {
      .base = {.version = SYSTOLE_CHANNEL_VERSION, .flags = SYSTOLE_MCA_WRAPS}, .send = send};
  (void)priority, (void)reason;
  return &module.base;
}

static void finalize(void) {
  for (struct Count* count = counts; count->function != NULL; ++count) {
    int peers = 0;
    for (int pe = 0; pe < services->job->n_pes; ++pe) peers += count->peers[pe];
    printf("sent %s %d %ld %d\n", strchr(count->function, ' ') ? "setup" : count->function,
           services->job->pe, count->packets, peers);
    free(count->peers);
  }
  memset(counts, 0, sizeof counts);
}

const systole_mca_component_t mca_channel_counter_component = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .priority = 100,
    .init = init,
    .query = query,
    .finalize = finalize};
