// Everything that lives from the first init to the last finalize.
#pragma once

#include <systole/mca/atomic.h>

#include "framework/base/catalog.hpp"
#include "framework/boot/exchange.hpp"
#include "framework/device/devices.hpp"
#include "framework/diag/hang_detector.hpp"
#include "framework/diag/trace.hpp"
#include "runtime/core/process.hpp"
#include "runtime/handles/contexts.hpp"
#include "runtime/handles/dependents.hpp"
#include "runtime/handles/requests.hpp"
#include "runtime/memory/device_heap.hpp"
#include "runtime/memory/memory.hpp"

namespace systole {

class Runtime {
 public:
  explicit Runtime(int level);

  // Collective. Throws with the cause.
  void start(Globals& globals);
  // Selects a boot module if it can, whatever the parameters say, and nothing else.
  void join_for_error();
  // Collective: completes all communication.
  void leave();
  // Finalizes the components, in reverse order.
  void stop();

  const Catalog& catalog() const { return catalog_; }
  // Null if that framework has not been opened yet.
  const Stack* stack(std::string_view framework) const;
  const std::vector<std::unique_ptr<Stack>>& stacks() const { return stacks_; }

  const systole_mca_services_t& services() const { return services_; }

  Direct direct_for_rma() const { return direct(rma_views_); }
  Direct direct_for_atomics() const { return direct(atomic_views_); }
  // Where a PE's copy of a segment is mapped, or null.
  char* mapped(int pe, int segment) const;

  // Completes the default context's operations before a synchronization.
  void quiet_for_barrier() const {
    // On the direct path the barrier's own release orders them.
    if (!all_direct_ || devices.in_use()) ordering->quiet(contexts->standard().view);
  }
  void barrier_all(const char* function) const {
    quiet_for_barrier();
    teams->world().router->barrier(function);
  }

  // Whether no module has anything in flight; see `settled` in mca.h.
  bool is_settled() const;
  // Whether a component in use has exit handlers or static destructors.
  bool components_clean_up_at_exit() const;

  const int thread_level;
  systole_mca_job_t job{};
  bool threads_in_job = false;  // on any PE
  CpuShare cpu_share{};
  std::atomic<bool> warned_of_overlap = false;
  Progress progress;
  Requests requests{progress};
  Dependents dependents;
  Devices devices{job, progress, trace, [this] { return open_devices(); }};
  DeviceHeap device_heap{*this};
  Trace trace;
  Statistics statistics;
  // Null unless base_check, base_trace or base_stats is on, which closes the direct path.
  std::shared_ptr<class Observer> observer;
  // Null without base_strict, which closes it too.
  std::shared_ptr<class Strict> strict;
  std::shared_ptr<class MismatchDetector> audit;
  std::shared_ptr<class Shutdown> shutdown;

  const systole_boot_module_t* boot = nullptr;
  std::atomic<const Stack*> device_stack = nullptr;  // from its modules' enable on
  const Stack* rma = nullptr;
  const systole_atomic_module_t* atomic = nullptr;
  const Stack* channel = nullptr;

  std::unique_ptr<Memory> memory;
  std::unique_ptr<Ordering> ordering;
  std::unique_ptr<Teams> teams;
  std::unique_ptr<Contexts> contexts;

 private:
  struct Views {
    std::vector<char*> heap;
    std::vector<char*> globals;
  };

  // The steps of `start`, in order.
  void check_settings();
  void drive_devices();
  void start_aids();
  int meet();  // returns the number of PEs on this host
  void make_memory(Globals& globals, const Environment& environment, int pes_on_host);
  const Stack& open_data_frameworks();  // returns the last, coll
  void make_teams(const Stack& coll);
  void watch_waits();

  void open_boot(const Filter& filter);
  Stack& open(const Framework& framework);
  std::unique_ptr<Stack> choose_devices();
  std::unique_ptr<Stack> open_devices();
  void admit(Stack& stack);
  void say_what_was_selected();
  void find_views();
  Direct direct(const Views& views) const;

  Catalog catalog_;
  systole_mca_services_t services_;
  bool verbose_ = false;
  Progress device_progress_;                    // of the modules for device memory
  std::vector<std::unique_ptr<Stack>> stacks_;  // lowest first
  Views rma_views_;
  Views atomic_views_;
  bool all_direct_ = false;
  std::shared_ptr<HangDetector> hang_detector_;
  std::shared_ptr<class DebugMessages> messages_;
  std::shared_ptr<class DeadlockDetector> deadlock_;
};

// For the waits of a routine that the whole job calls.
WaitScope wait_for_whole_job(const char* function, int n_pes);

// The calls through which components reach the runtime that process.owner names.
systole_mca_services_t make_services(const systole_mca_job_t& job);

}  // namespace systole
