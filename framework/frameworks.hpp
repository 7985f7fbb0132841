// The frameworks of this version.
#pragma once

#include "framework/base/framework.hpp"

namespace systole {

extern const Framework kBoot, kRma, kAtomic, kChannel, kSched, kColl;

}  // namespace systole
