// The library's one mutable global, and the direct path that reads it.
#pragma once

#include <systole/shmem/types.h>

#include <atomic>
#include <cstdint>

#include "runtime/memory/globals.hpp"

namespace systole {

class Runtime;

// A segment here, and where each PE's copy of it is mapped.
struct Window {
  static constexpr size_t kMargin = 16;

  uintptr_t base = 0;
  size_t size = 0;
  size_t size_less_margin = 0;
  char* const* views = nullptr;  // by PE; null where the winning module has to see the call

  bool holds(const volatile void* address, size_t bytes) const {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base;
    return offset < size && bytes <= size - offset;
  }
  // The same in one comparison for a word, which may miss the very last of the segment.
  [[gnu::always_inline]] bool surely_holds(const void* address, size_t bytes) const {
    if (!__builtin_constant_p(bytes) || bytes > kMargin) return holds(address, bytes);
    return reinterpret_cast<uintptr_t>(address) - base < size_less_margin;
  }
};

// All that a put or an atomic needs. All zero unless the library is usable.
struct alignas(64) Direct {
  unsigned n_pes = 0;
  Window heap;
  Window globals;
  // A caller's own buffer is surely host memory if it lies above this: NULL until devices are in
  // use, and then the last address. One comparison thus tests for both.
  uintptr_t host_above = 0;

  [[gnu::always_inline]] bool is_host(const void* buffer) const {
    // Relaxed: a thread that was given device memory has synchronized with the first use.
    return reinterpret_cast<uintptr_t>(buffer) > __atomic_load_n(&host_above, __ATOMIC_RELAXED);
  }

  // Where a symmetric range of a PE is mapped. Null sends the caller to the checked path.
  [[gnu::always_inline]] char* find(const void* address, size_t bytes, int pe) const {
    if (static_cast<unsigned>(pe) >= n_pes) [[unlikely]]
      return nullptr;
    const auto in = [&](const Window& window) __attribute__((always_inline)) -> char* {
      char* view = window.views[pe];
      if (view == nullptr) [[unlikely]]
        return nullptr;
      char* target = view + (reinterpret_cast<uintptr_t>(address) - window.base);
      if (target == nullptr) __builtin_unreachable();
      return target;
    };
    if (heap.surely_holds(address, bytes)) [[likely]]
      return in(heap);
    if (globals.surely_holds(address, bytes)) [[likely]]
      return in(globals);
    return nullptr;
  }
};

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
  bool finalizes_early = false;         // see finalize_before_exit_handlers
  int pe_with_helpers = -1;             // this PE, if its launcher does not look after its children
  bool implicit = false;                // the first of the inits was the library's own
  size_t selection_shown = 0;           // a hash of base_verbose's last table
  std::atomic<int> running_arrays = 0;  // of the dataflow runtime
  std::atomic<int> unnamed_timelines = 0;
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

// The implicit finalize, if it is due. It comes after the program's exit handlers and destructors.
void finalize_at_exit();
// Makes it come before all exit handlers that have been registered so far, for a library whose own
// handler would take away what the finalize needs.
void finalize_before_exit_handlers();

// Whether the job is over, while destructors may still free memory or finalize.
bool is_past_exit();

}  // namespace systole
