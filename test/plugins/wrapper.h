/* For a plugin, called NAME, whose components each wrap the next module of their framework. */
#include <systole/mca/mca.h>

static const systole_mca_services_t* services;

static const char* init(const systole_mca_services_t* given, int slot) {
  (void)slot;
  services = given;
  return NULL;
}

#define JOINED(framework, name) mca_##framework##_##name##_component
#define SYMBOL(framework, name) JOINED(framework, name)

/* Priority 1 keeps each out of the way while another is checked. */
#define COMPONENT(framework, own_params, own_progress, VERSION, ...)                          \
  static const systole_mca_module_t* query_##framework(int* priority, const char** reason) {  \
    static const systole_##framework##_module_t module = {                                    \
        .base = {.version = VERSION, .flags = SYSTOLE_MCA_WRAPS, .progress = (own_progress)}, \
        __VA_ARGS__};                                                                         \
    *reason = "its priority was not raised";                                                  \
    return *priority > 1 ? &module.base : NULL;                                               \
  }                                                                                           \
  const systole_mca_component_t SYMBOL(framework, NAME) = {                                   \
      .version = SYSTOLE_MCA_COMPONENT_VERSION,                                               \
      .priority = 1,                                                                          \
      .param_size = sizeof(systole_mca_param_t),                                              \
      .params = (own_params),                                                                 \
      .init = init,                                                                           \
      .query = query_##framework};

extern const systole_mca_component_t SYMBOL(boot, NAME), SYMBOL(rma, NAME), SYMBOL(atomic, NAME),
    SYMBOL(channel, NAME), SYMBOL(sched, NAME);
#define NEXT(framework, pe) \
  ((const systole_##framework##_module_t*)services->next(&SYMBOL(framework, NAME), pe))
