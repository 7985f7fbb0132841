/* Pretends that the PEs are on several hosts, as far as collectives can tell: PE i is on the host
 * that letter i of boot_hosts_map names. */
#include <string.h>
#include <systole/mca/boot.h>

static const char* map;

static int host_of(int pe) { return map[(size_t)pe % strlen(map)]; }

static const systole_mca_module_t* query(int* priority, const char** reason) {
  static const systole_boot_module_t module = {
      .base = {.version = SYSTOLE_BOOT_VERSION, .flags = SYSTOLE_MCA_WRAPS}, .host_of = host_of};
  (void)priority, (void)reason;
  return &module.base;
}

static const systole_mca_param_t params[] = {
    {.name = "map", .type = SYSTOLE_MCA_STRING, .default_value = "a", .text = &map}, {0}};

const systole_mca_component_t mca_boot_hosts_component = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                                                          .priority = 100,
                                                          .param_size = sizeof *params,
                                                          .params = params,
                                                          .query = query};
