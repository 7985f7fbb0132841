// The runtime as components see it.
#pragma once

#include "runtime/core/runtime.hpp"

namespace systole {

// They serve one runtime at a time. The entries that finalize it are left to the caller.
systole_mca_services_t make_services(Runtime& to_serve);

}  // namespace systole
