// Everything that lives from the first init to the last finalize. It builds the layers, and gives
// each the parts that it needs. Only the public interfaces see the whole.
#pragma once

#include "runtime/handles/contexts.hpp"
#include "runtime/handles/dependents.hpp"
#include "runtime/handles/requests.hpp"
#include "runtime/handles/wildcards.hpp"
#include "runtime/host/neighbours.hpp"
#include "runtime/memory/direct.hpp"

namespace systole {

class DeadlockDetector;
class DebugMessages;
class MismatchDetector;
class Observer;
class Sharing;
class Shutdown;
class Strict;

class Runtime {
 public:
  // `on_first_device` is called once a device module has been enabled.
  Runtime(int thread_level, systole_mca_services_t (*make_services)(Runtime&),
          void (*on_first_device)());
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // ---- Its life, in order ----

  // Collective. Throws with the cause.
  void start(Globals& globals);
  // Instead: selects a boot module if it can, whatever the parameters say, and nothing else.
  void join_for_error();
  // The same, but by the parameters, and never through MPI, which would wait for all PEs.
  void join_to_leave();
  // Collective, and optional: the first half of `leave`, after which the PEs may still communicate.
  void arrive();
  // Collective: completes all communication.
  void leave();
  // Finalizes the components, in reverse order.
  void stop();
  // Instead of the last three, when the job fails or is ended.
  void abandon() const;

  // As the service in mca.h.
  void wake(int pe) const;

  // ---- Its parts ----

  int thread_level() const { return thread_level_; }
  const systole_mca_job_t& job() const { return job_; }
  const Neighbours& neighbours() const { return *neighbours_; }
  const Catalog& catalog() const { return catalog_; }
  const systole_mca_services_t& services() const { return services_; }
  const Modules& modules() const { return modules_; }
  const Progress& progress() const { return progress_; }
  const Trace& trace(Layer layer) const { return trace_[layer]; }
  int64_t parameter(const char* name) const { return catalog_.params().find(name)->number; }
  const Statistics& statistics() const { return statistics_; }
  Devices& devices() { return devices_; }
  Requests& requests() { return requests_; }
  Wildcards& wildcards() { return wildcards_; }
  Dependents& dependents() { return dependents_; }

  // These appear during `start`, and components may ask before the memory is there.
  bool has_memory() const { return memory_ != nullptr; }
  Memory& memory() const { return *memory_; }
  Sharing& sharing() const { return *sharing_; }
  Mappings& mappings() const { return *mappings_; }
  Teams& teams() const { return *teams_; }
  Contexts& contexts() const { return *contexts_; }
  Shutdown& shutdown() const { return *shutdown_; }
  // Null unless base_check, base_trace or base_stats is on.
  Observer* observer() const { return observer_.get(); }
  // Null without base_strict, which closes the direct path.
  Strict* strict() const { return strict_.get(); }

  // Completes the default context's operations before a synchronization.
  void quiet_for_barrier() const {
    // On the direct path the barrier's own release orders them.
    if (!all_direct_ || devices_.in_use()) ordering_->quiet(contexts_->standard().view);
  }
  [[gnu::always_inline]] void barrier_all(const char* function) const {
    quiet_for_barrier();
    sync_all(function);
  }
  [[gnu::always_inline]] void sync_all(const char* function) const {
    memory_->large_pages().attend();
    teams_->world().router->barrier(function);
  }

 private:
  // The steps of `start`, in order.
  void check_settings();
  void start_aids();
  void meet();
  void make_memory(Globals& globals, const Environment& environment);
  void learn_of_host();
  void open_data_frameworks();
  void make_teams(const Stack& coll);
  void watch_waits();
  void say_what_was_selected();

  bool advance();

  const int thread_level_;
  systole_mca_job_t job_{};
  std::unique_ptr<Neighbours> neighbours_;
  std::string fabric_;
  Catalog catalog_;
  Progress progress_;
  Traces trace_;
  Statistics statistics_;
  Modules modules_{catalog_, services_, job_, progress_};
  Devices devices_;
  DeviceHeap device_heap_{job_, devices_, progress_};
  Requests requests_{progress_, trace_};
  Wildcards wildcards_{modules_, job_};
  Dependents dependents_;
  systole_mca_services_t services_;

  std::unique_ptr<Observer> observer_;
  std::unique_ptr<HangDetector> hang_detector_;
  std::unique_ptr<Sharing> sharing_;
  std::unique_ptr<Memory> memory_;
  std::unique_ptr<Mappings> mappings_;
  bool all_direct_ = false;
  std::unique_ptr<Ordering> ordering_;
  std::unique_ptr<DebugMessages> messages_;
  std::unique_ptr<MismatchDetector> mismatches_;
  std::unique_ptr<Teams> teams_;
  std::unique_ptr<Contexts> contexts_;
  std::unique_ptr<Strict> strict_;
  std::unique_ptr<Shutdown> shutdown_;
  std::unique_ptr<DeadlockDetector> deadlocks_;
};

}  // namespace systole
