/* coll/profile: wraps the next module, and times each request from its start to its completion.
 * At the end each PE prints "profile OPERATION CALLS SECONDS" for the operations that it ran. */
#include <stdio.h>
#include <stdlib.h>
#include <systole/mca/coll.h>
#include <time.h>

SYSTOLE_EXPORT extern const systole_mca_component_t mca_coll_profile_component;

static const systole_mca_services_t* services;
static struct {
  _Atomic long calls;
  _Atomic int64_t nanoseconds;
} totals[SYSTOLE_COLL_N_OPS];

/* The next module gets a copy of the request, whose callback tells this one when it is complete. */
struct timed {
  systole_coll_request_t copy;
  systole_coll_request_t* original;
  int64_t start;
};

static const systole_coll_module_t* next(void) {
  return services->next(&mca_coll_profile_component, services->job->pe);
}

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void on_complete(systole_coll_request_t* copy) {
  struct timed* timed = copy->user;
  systole_coll_request_t* original = timed->original;
  ++totals[original->op].calls;
  totals[original->op].nanoseconds += now() - timed->start;
  free(timed);
  systole_coll_complete(original);
}

static void dispatch(systole_coll_request_t* request) {
  struct timed* timed = malloc(sizeof *timed);
  if (timed == NULL) {
    services->fatal("coll/profile is out of memory");
    return;
  }
  *timed = (struct timed){.copy = *request, .original = request, .start = now()};
  timed->copy.callback = on_complete;
  timed->copy.user = timed;
  timed->copy.polled = 0; /* nobody polls the copy, so the next module's progress has to move it */
  next()->dispatch(&timed->copy);
}

/* It can take just what the next module takes. */
static void properties(const systole_coll_team_t* team, systole_coll_properties_t* offer) {
  next()->properties(team, offer);
}

static const char* init(const systole_mca_services_t* given, int slot) {
  (void)slot;
  services = given;
  return NULL;
}

static const systole_mca_module_t* query(int* priority, const char** reason) {
  static const systole_coll_module_t module = {
      .base = {.version = SYSTOLE_COLL_VERSION, .flags = SYSTOLE_MCA_WRAPS},
      .properties = properties,
      .dispatch = dispatch};
  (void)priority, (void)reason;
  return &module.base;
}

static void finalize(void) {
  for (int op = 0; op < SYSTOLE_COLL_N_OPS; ++op) {
    if (totals[op].calls == 0) continue;
    printf("profile %s %ld %.6f\n", systole_coll_op_name(op), totals[op].calls,
           (double)totals[op].nanoseconds * 1e-9);
    totals[op].nanoseconds = totals[op].calls = 0;
  }
}

const systole_mca_component_t mca_coll_profile_component = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "An example: times the next module's collectives",
    .priority = 55,
    .init = init,
    .query = query,
    .finalize = finalize,
    .flags = SYSTOLE_MCA_WRAPS};
