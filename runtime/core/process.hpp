// The library's state in this process, through which the public routines find the runtime.
#pragma once

#include <systole/shmem/types.h>

#include <atomic>
#include <cstdint>

#include "runtime/core/runtime.hpp"

namespace systole {

enum class Phase {
  kFresh,
  kRunning,
  kFinalized,
  kExited,  // finalized by the exit handler
  kForked   // this process is the child of a PE
};

struct Process {
  Direct rma;
  Direct atomic;
  Runtime* runtime = nullptr;  // while users may call it
  Runtime* owner = nullptr;    // also while it starts and stops, when components do
  Phase phase = Phase::kFresh;
  int inits = 0;  // not yet matched by a finalize
  int exit_status = 0;
  bool exit_handler = false;
  bool finalizes_early = false;         // before the exit handlers from before init
  int pe_with_helpers = -1;             // this PE, if its launcher does not look after its children
  bool implicit = false;                // the first of the inits was the library's own
  std::atomic<int> running_arrays = 0;  // of the dataflow runtime
  Globals globals;
};

[[gnu::visibility("hidden")]] extern constinit Process process;

[[noreturn, gnu::cold]] void not_running(const char* function);

inline Runtime& running(const char* function) {
  if (process.runtime == nullptr) [[unlikely]]
    not_running(function);
  return *process.runtime;
}

// Returns the thread level provided.
int initialize(const char* function, int requested);
void finalize(const char* function);
// For interfaces that need no set-up call. That init is matched at exit, or by finalize_implicit,
// which does nothing and returns false while the program has an init of its own to match.
void initialize_implicitly(const char* function, int requested);
bool finalize_implicit(const char* function);
[[noreturn]] void exit_job(const char* function, int status);

// Whether the job is over, while destructors may still free memory or finalize.
bool is_past_exit();

}  // namespace systole
