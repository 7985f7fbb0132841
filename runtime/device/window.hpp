// Making windows, for kernels and for the barriers of streams.
#pragma once

#include <systole/window.h>

#include "runtime/core/arguments.hpp"

namespace systole {

systole_guard_t* guard_of(const char* function, Runtime& runtime);

// Until finalize. A peer whose device has no atomics with this one asks this PE to do them, while
// the program may be waiting in CUDA for a kernel that waits for that peer.
void serve_atomics_in_background(Runtime& runtime);

// Collective. `block` may be null. The result has no `members`, on all, if any could not map
// another.
systole_window_t make_window(const char* function, Runtime& runtime, Team& team, const void* block,
                             size_t bytes);

}  // namespace systole
