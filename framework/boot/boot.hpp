// The boot framework: who is in the job, and how its PEs first reach each other.
#pragma once

#include <systole/mca/boot.h>

#include <array>

#include "framework/base/framework.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_boot_module_t, name)
inline constexpr std::array kBootNeeds = {NEEDS(pe),    NEEDS(n_pes), NEEDS(is_local),
                                          NEEDS(put),   NEEDS(fence), NEEDS(get),
                                          NEEDS(leave), NEEDS(abort)};
#undef NEEDS

inline constexpr Framework kBoot = {.name = "boot",
                                    .help = "rank, size, key-value exchange and abort",
                                    .version = SYSTOLE_BOOT_VERSION,
                                    .choice = Choice::kOneModule,
                                    .first_operation = kAfterBase,
                                    .required = kBootNeeds};

}  // namespace systole
