#include "runtime/core/process.hpp"

#include <pthread.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <systole/mca/support/launcher.hpp>
#include <utility>

#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"
#include "runtime/core/services.hpp"
#include "runtime/debug/crash.hpp"
#include "runtime/debug/observer.hpp"
#include "runtime/host/children.hpp"
#include "runtime/host/threads.hpp"

namespace systole {

constinit Process process;

namespace {

void close_to_users(Phase phase) {
  process.rma = {};
  process.atomic = {};
  process.rma.show_to(*systole_direct_rma);
  process.atomic.show_to(*systole_direct_atomic);
  process.runtime = nullptr;
  process.inits = 0;
  process.implicit = false;
  process.phase = phase;
}

// A PE that fails must not wait for the others: its launcher ends them. Nor can one finalize under
// the threads of a running array.
bool can_finalize_at_exit() {
  return process.exit_status == 0 && !exiting_with_job() && process.running_arrays == 0;
}

// Its buffers may have been on main's stack.
void refuse_unfinished_request() {
  if (const Request* request = process.runtime->requests().any_unfinished())
    fail(request->function, "the program exits while this operation is unfinished");
}

void await_own_helpers(Descriptors descriptors) {
  if (const int pe = std::exchange(process.pe_with_helpers, -1); pe >= 0)
    await_helpers(pe, descriptors);
}

// The implicit finalize, if it is due. It comes after the program's exit handlers and destructors.
void finalize_at_exit() {
  // The launcher is about to kill what is left of a job that has called shmem_global_exit.
  if (exiting_with_job() && process.exit_status == 0 && process.phase != Phase::kForked)
    await_own_helpers(Descriptors::kKeep);
  if (process.phase != Phase::kRunning || !can_finalize_at_exit()) {
    if (process.owner == nullptr || process.phase == Phase::kForked) return;
    // The destructors of a network library would crash the thread, and so hide the status.
    process.owner->progress().thread.halt();
    if (control::Control* control = process.owner->modules().control())
      control->exit(process.exit_status);
    return;
  }
  Runtime& runtime = *process.runtime;
  refuse_unfinished_request();
  if (!process.finalizes_early) pass_exit_handlers();
  std::fflush(stdout);
  runtime.leave();
  close_to_users(Phase::kExited);
  // The object stays, and with it the heap, which destructors that run later may read.
  runtime.stop();
}

void at_exit(int status, void* /*unused*/) {
  process.exit_status = status & 0xff;
  if (process.runtime == nullptr) return;
  if (!can_finalize_at_exit()) {
    // Its other threads may still be making calls, which must not replace its status by an error.
    process.phase = Phase::kExited;
    process.runtime->abandon();
    return;
  }
  // Now, as later handlers destroy the buffers of operations in flight, and read their results.
  refuse_unfinished_request();
  std::fflush(stdout);
  process.runtime->arrive();
  if (process.runtime->modules().clean_up_at_exit()) process.finalizes_early = true;
  if (process.finalizes_early) finalize_at_exit();
}

void after_destructors(int status, void* /*unused*/) {
  if (process.phase == Phase::kForked) return;
  // The flush in exit takes no locks, and other threads may still be writing.
  if (process.runtime != nullptr) flush_streams_for_good();
  if ((status & 0xff) == 0 && process.runtime == nullptr) await_own_helpers(Descriptors::kClose);
}

void before_core_dump(int signal) {
  if (signal == SIGABRT) check_descriptors();  // UCX aborts without them
  process.globals.omit_untouched_from_core();
  if (process.owner == nullptr || !process.owner->has_memory()) return;
  const SharedMemory& heap = process.owner->memory().heap().memory();
  heap.file().omit_holes_from_core(heap.base(), 0, heap.size());
}

void on_first_device() {
  __atomic_store_n(&process.rma.host_above, UINTPTR_MAX, __ATOMIC_RELAXED);  // see is_host
  // A GPU's runtime has just registered an exit handler, which frees what peers may still use.
  process.finalizes_early = true;
  on_exit(at_exit, nullptr);
}

Runtime* new_runtime(int thread_level) {
  const auto services = [](Runtime& runtime) {
    systole_mca_services_t table = make_services(runtime);
    table.finalize_implicit = [](const char* function) {
      return finalize_implicit(function) ? 1 : 0;
    };
    table.before_unload = finalize_at_exit;
    return table;
  };
  return new Runtime(thread_level, services, on_first_device);
}

// So that the job ends with one message.
void make_contact() {
  if (control::Control* control = process.owner->modules().control())
    control->connect_if_all_come(std::chrono::seconds(3));
}

// The others may be waiting in shmem_init, and neither Slurm nor Hydra would tell them. A program
// with MPI is left to that.
void announce_absence() try {
  if (process.phase != Phase::kFresh || process.owner != nullptr || !support::launcher::is_task() ||
      dlsym(RTLD_DEFAULT, "PMPI_Init") != nullptr) {
    return;
  }
  // PRRTE's fence between hosts takes seconds, and it fails a job in which a PE gives up on that.
  if (std::getenv("PRTE_LAUNCHED") != nullptr) return;
  std::fflush(nullptr);
  process.owner = new_runtime(SHMEM_THREAD_SINGLE);
  process.owner->join_to_leave();
  if (control::Control* control = process.owner->modules().control()) control->exit_unstarted();
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the program has asked for nothing
}

// After the destructors of the program and of the libraries that use this one.
[[gnu::destructor]] void at_unload() {
  finalize_at_exit();
  announce_absence();
  on_exit(after_destructors, nullptr);
}

void open_to_users(Runtime& runtime) {
  if ((runtime.observer() == nullptr || !runtime.observer()->sees_accesses()) &&
      runtime.strict() == nullptr) {
    process.rma = runtime.mappings().for_rma();
    process.atomic = runtime.mappings().for_atomics();
    process.rma.show_to(*systole_direct_rma);
    process.atomic.show_to(*systole_direct_atomic);
  }
  process.rma.host_above =
      runtime.devices().in_use() || runtime.strict() != nullptr ? UINTPTR_MAX : 0;
  process.runtime = &runtime;
  process.phase = Phase::kRunning;
  process.inits = 1;
}

// Memory that is mapped needs no descriptor; another launcher or a network does. A program that
// closes theirs also closes that of the globals, which is among the lowest, or the heap's.
void watch_launcher_and_network(const Runtime& runtime) {
  const systole_mca_job_t& job = runtime.job();
  const bool under_oshrun = runtime.modules().boot()->activity != nullptr;
  if (!under_oshrun && job.n_pes > 1) process.pe_with_helpers = job.pe;
  if (under_oshrun && runtime.teams().get("shmem_init", SHMEM_TEAM_SHARED).view.size == job.n_pes)
    return;
  watch_descriptors([] {
    return process.globals.file().is_open() &&
           process.owner->memory().heap().memory().file().is_open();
  });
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
    try {
      process.owner = new_runtime(SHMEM_THREAD_SINGLE);
    } catch (const Error& error) {
      fatal(error.what());
    }
    process.owner->join_for_error();
    make_contact();
  }
  fail(function, process.phase == Phase::kFresh ? "called before shmem_init"
                 : process.phase == Phase::kFinalized
                     ? "called after shmem_finalize"
                     : "called after the implicit finalize, which a device or a component has "
                       "brought before this exit handler; call shmem_finalize in main");
}

bool is_past_exit() { return process.phase == Phase::kExited || exiting_with_job(); }

int initialize(const char* function, int requested) {
  if (process.runtime != nullptr) {
    ++process.inits;
    return process.runtime->thread_level();
  }
  if (process.owner != nullptr || process.phase == Phase::kForked) not_running(function);
  try {
    const LibraryStart starting;
    report_crashes(before_core_dump);
    process.owner = new_runtime(requested);
    process.owner->start(process.globals);
  } catch (const std::exception& error) {
    if (process.owner != nullptr) make_contact();
    fatal(error.what());
  }
  open_to_users(*process.owner);
  watch_launcher_and_network(*process.owner);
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
    runtime.abandon();
    runtime.modules().boot()->abort(status);
  }
  exit_with_job(status);
}

}  // namespace systole
