/* Components that report what happens to them, on stdout.
 *   rma/probe     has only put, and wraps the next module
 *   atomic/probe  has only fadd, and wraps the next module; its parameters make it misbehave
 *   coll/probe    has only broadcast and allgather, for at most 64 bytes, and wraps the next module
 */
#include <stdio.h>
#include <string.h>
#include <systole/mca/atomic.h>
#include <systole/mca/coll.h>

extern const systole_mca_component_t mca_rma_probe_component, mca_atomic_probe_component,
    mca_coll_probe_component;

static const systole_mca_services_t* services;
static long puts_seen, fadds_seen, broadcasts_seen;
static int64_t behaviour, size, flag;

static const char* init(const systole_mca_services_t* given, int slot) {
  (void)slot;
  services = given;
  return NULL;
}

/* ---- rma ---- */

static void put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source,
                size_t bytes) {
  const systole_rma_module_t* next = services->next(&mca_rma_probe_component, dest.pe);
  ++puts_seen;
  next->put(ctx, dest, source, bytes);
}

static const systole_mca_module_t* query_rma(int* priority, const char** reason) {
  static const systole_rma_module_t module = {
      .base = {.version = SYSTOLE_RMA_VERSION, .flags = SYSTOLE_MCA_WRAPS}, .put = put};
  (void)priority, (void)reason;
  return &module.base;
}

static void finalize_rma(void) { printf("rma finalized after %ld puts\n", puts_seen); }

const systole_mca_component_t mca_rma_probe_component = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                                                         .priority = 10,
                                                         .init = init,
                                                         .query = query_rma,
                                                         .finalize = finalize_rma};

/* ---- atomic ---- */

enum { kWorks, kDeclines, kFails, kNewer, kOlder, kTiny, kRaises };

static uint64_t fadd(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value,
                     size_t bytes) {
  const systole_atomic_module_t* next = services->next(&mca_atomic_probe_component, word.pe);
  ++fadds_seen;
  return next->fadd(ctx, word, value, bytes);
}

static const char* init_atomic(const systole_mca_services_t* given, int slot) {
  return behaviour == kFails ? "told to fail" : init(given, slot);
}

static const systole_mca_module_t* query_atomic(int* priority, const char** reason) {
  static systole_atomic_module_t module = {
      .base = {.version = SYSTOLE_ATOMIC_VERSION, .flags = SYSTOLE_MCA_WRAPS}, .fadd = fadd};
  if (behaviour == kRaises) *priority = 99;
  if (behaviour == kNewer) module.base.version.major = 9;
  if (behaviour == kTiny) module.base.version.size = 8;
  /* A table from before its later entries existed: what lies beyond it must not be read. */
  if (behaviour == kOlder) {
    module.base.version.size = offsetof(systole_atomic_module_t, fetch_and);
    memset((char*)&module + module.base.version.size, 0xff,
           sizeof module - module.base.version.size);
  }
  *reason = "told to decline";
  return behaviour == kDeclines ? NULL : &module.base;
}

static void finalize_atomic(void) {
  printf("atomic finalized after %ld fadds, size %ld, flag %ld\n", fadds_seen, (long)size,
         (long)flag);
}

static const systole_mca_param_t params[] = {
    {.name = "behaviour",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "works",
     .number = &behaviour,
     .choices = "works,declines,fails,newer,older,tiny,raises"},
    {.name = "size",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "1k",
     .help = "A size to print",
     .number = &size,
     .old_names = "atomic_probe_length"},
    {.name = "flag", .type = SYSTOLE_MCA_BOOLEAN, .default_value = "no", .number = &flag},
    {0}};

const systole_mca_component_t mca_atomic_probe_component = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "Counts fetch-and-adds",
    .priority = 10,
    .param_size = sizeof *params,
    .params = params,
    .init = init_atomic,
    .query = query_atomic,
    .finalize = finalize_atomic};

/* ---- coll ---- */

static void properties(const systole_coll_team_t* team, systole_coll_properties_t* offered) {
  (void)team;
  offered->operations = 1U << SYSTOLE_COLL_BROADCAST | 1U << SYSTOLE_COLL_ALLGATHER;
  offered->max_bytes = 64;
}

static void dispatch(systole_coll_request_t* request) {
  const systole_coll_module_t* next = services->next(&mca_coll_probe_component, 0);
  if (request->count * request->element_size > 64) services->fatal("over the limit");
  broadcasts_seen += request->op == SYSTOLE_COLL_BROADCAST;
  next->dispatch(request);
}

static const systole_mca_module_t* query_coll(int* priority, const char** reason) {
  static const systole_coll_module_t module = {
      .base = {.version = SYSTOLE_COLL_VERSION, .flags = SYSTOLE_MCA_WRAPS},
      .properties = properties,
      .dispatch = dispatch};
  *reason = "its priority was not raised";
  return *priority > 10 ? &module.base : NULL;
}

static void finalize_coll(void) {
  printf("coll finalized after %ld broadcasts\n", broadcasts_seen);
}

const systole_mca_component_t mca_coll_probe_component = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                                                          .priority = 10,
                                                          .init = init,
                                                          .query = query_coll,
                                                          .finalize = finalize_coll};
