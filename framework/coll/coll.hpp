// The coll framework: collectives. All modules stay, and Router picks one for each call.
#pragma once

#include <systole/mca/coll.h>

#include <array>

#include "framework/base/framework.hpp"

namespace systole {

#define NEEDS(name) SYSTOLE_OPERATION(systole_coll_module_t, name)
inline constexpr std::array kCollNeeds = {NEEDS(properties), NEEDS(dispatch)};
#undef NEEDS

inline constexpr Framework kColl = {.name = "coll",
                                    .help = "nonblocking collectives",
                                    .version = SYSTOLE_COLL_VERSION,
                                    .choice = Choice::kPerRequest,
                                    .first_operation = kAfterBase,
                                    .required = kCollNeeds};

}  // namespace systole
