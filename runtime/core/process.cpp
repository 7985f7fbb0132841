#include "runtime/core/process.hpp"

#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"
#include "runtime/core/runtime.hpp"
#include "runtime/core/shutdown.hpp"
#include "runtime/debug/crash.hpp"
#include "runtime/debug/observer.hpp"
#include "runtime/debug/strict.hpp"
#include "runtime/host/children.hpp"
#include "runtime/host/threads.hpp"

namespace systole {

constinit Process process;

namespace {

void close_to_users(Phase phase) {
  process.rma = {};
  process.atomic = {};
  process.runtime = nullptr;
  process.inits = 0;
  process.implicit = false;
  process.phase = phase;
}

void rescue_trace(const Runtime& runtime) {
  if (runtime.observer) runtime.observer->rescue_trace();
}

// A PE that fails must not wait for the others: its launcher ends them. Nor can one finalize under
// the threads of a running array.
bool can_finalize_at_exit() {
  return process.exit_status == 0 && !exiting_with_job() && process.running_arrays == 0;
}

// Its buffers may have been on main's stack.
void refuse_unfinished_request() {
  if (const Request* request = process.runtime->requests.any_unfinished())
    fail(request->function, "the program exits while this operation is unfinished");
}

void at_exit(int status, void* /*unused*/) {
  process.exit_status = status & 0xff;
  if (process.runtime == nullptr) return;
  if (!can_finalize_at_exit()) {
    // Its other threads may still be making calls, which must not replace its status by an error.
    process.phase = Phase::kExited;
    if (process.runtime->strict) process.runtime->strict->abandon_thread();
    rescue_trace(*process.runtime);
    return;
  }
  // Now, as later handlers destroy the buffers of operations in flight, and read their results.
  refuse_unfinished_request();
  std::fflush(stdout);
  process.runtime->shutdown->arrive();
  if (process.runtime->components_clean_up_at_exit()) process.finalizes_early = true;
  if (process.finalizes_early) finalize_at_exit();
}

void await_own_helpers(Descriptors descriptors) {
  if (const int pe = std::exchange(process.pe_with_helpers, -1); pe >= 0)
    await_helpers(pe, descriptors);
}

void after_destructors(int status, void* /*unused*/) {
  if (process.phase == Phase::kForked) return;
  // The flush in exit takes no locks, and other threads may still be writing.
  if (process.runtime != nullptr) flush_streams_for_good();
  if ((status & 0xff) == 0 && process.runtime == nullptr) await_own_helpers(Descriptors::kClose);
}

// After the destructors of the program and of the libraries that use this one.
[[gnu::destructor]] void at_unload() {
  finalize_at_exit();
  on_exit(after_destructors, nullptr);
}

void before_core_dump() {
  check_descriptors();  // UCX aborts without them
  process.globals.omit_untouched_from_core();
  if (process.owner == nullptr || !process.owner->memory) return;
  const SharedMemory& heap = process.owner->memory->heap().memory();
  heap.file().omit_holes_from_core(heap.base(), 0, heap.size());
}

void in_forked_child() {
  process.globals.after_fork_in_child();
  if (process.owner == nullptr && process.phase == Phase::kFresh) return;
  close_to_users(Phase::kForked);
  attach_messages(nullptr);
}

// Before main there are seldom threads, and little has been written that would have to be copied.
// Fork handlers registered this early also run closest to the fork.
[[gnu::constructor]] void at_load() {
  pthread_atfork([] { process.globals.before_fork(); },
                 [] {
                   process.globals.after_fork_in_parent();
                   if (process.runtime != nullptr) note_fork();
                 },
                 in_forked_child);
  exit_with_last_thread();
  try {
    process.globals.share();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): shmem_init tries again, and reports it
  }
}

}  // namespace

void not_running(const char* function) {
  if (process.phase == Phase::kForked) {
    fail(function, "called in a forked child of a PE, which is not part of the job");
  }
  if (process.owner == nullptr) {
    // Only to make contact with the job, so that all its PEs end with one message.
    try {
      process.owner = new Runtime(SHMEM_THREAD_SINGLE);
    } catch (const Error& error) {
      fatal(error.what());
    }
    process.owner->join_for_error();
  }
  fail(function, process.phase == Phase::kFresh ? "called before shmem_init"
                 : process.phase == Phase::kFinalized
                     ? "called after shmem_finalize"
                     : "called after the implicit finalize, which a device or a component has "
                       "brought before this exit handler; call shmem_finalize in main");
}

void finalize_at_exit() {
  // The launcher is about to kill what is left of a job that has called shmem_global_exit.
  if (exiting_with_job() && process.exit_status == 0 && process.phase != Phase::kForked)
    await_own_helpers(Descriptors::kKeep);
  if (process.phase != Phase::kRunning || !can_finalize_at_exit()) return;
  Runtime& runtime = *process.runtime;
  refuse_unfinished_request();
  if (!process.finalizes_early) pass_exit_handlers();
  std::fflush(stdout);
  runtime.leave();
  close_to_users(Phase::kExited);
  // The object stays, and with it the heap, which destructors that run later may read.
  runtime.stop();
}

void finalize_before_exit_handlers() {
  process.finalizes_early = true;
  on_exit(at_exit, nullptr);
}

bool is_past_exit() { return process.phase == Phase::kExited || exiting_with_job(); }

int initialize(const char* function, int requested) {
  if (process.runtime != nullptr) {
    ++process.inits;
    return process.runtime->thread_level;
  }
  if (process.owner != nullptr || process.phase == Phase::kForked) not_running(function);
  try {
    const LibraryStart starting;
    report_crashes(before_core_dump);
    process.owner = new Runtime(requested);
    process.owner->start(process.globals);
  } catch (const std::exception& error) {
    fatal(error.what());
  }
  process.rma = process.owner->direct_for_rma();
  process.atomic = process.owner->direct_for_atomics();
  process.runtime = process.owner;
  process.phase = Phase::kRunning;
  process.inits = 1;
  if (process.owner->boot->activity == nullptr && process.owner->job.n_pes > 1)
    process.pe_with_helpers = process.owner->job.pe;
  // Registered after the components were loaded, so that it runs before their destructors.
  if (!std::exchange(process.exit_handler, true)) on_exit(at_exit, nullptr);
  return requested;
}

void finalize(const char* function) {
  // A forked child runs its parent's exit handlers.
  if (is_past_exit() || process.phase == Phase::kForked) return;
  Runtime& runtime = running(function);
  if (process.inits > 1) {
    --process.inits;
    runtime.barrier_all(function);
    return;
  }
  runtime.leave();
  close_to_users(Phase::kFinalized);
  runtime.stop();
  delete std::exchange(process.owner, nullptr);
}

void initialize_implicitly(const char* function, int requested) {
  initialize(function, requested);
  process.implicit = true;
}

bool finalize_implicit(const char* function) {
  if (!process.implicit || process.inits != 1) return false;
  finalize(function);
  return true;
}

void exit_job(const char* function, int status) {
  if (!is_past_exit()) {
    const Runtime& runtime = running(function);
    std::fflush(stdout);
    rescue_trace(runtime);
    runtime.boot->abort(status);
  }
  exit_with_job(status);
}

}  // namespace systole
