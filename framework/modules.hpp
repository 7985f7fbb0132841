// The modules that a job has selected, in all frameworks.
#pragma once

#include <atomic>
#include <memory>

#include "framework/atomic/atomic.hpp"
#include "framework/base/progress.hpp"
#include "framework/base/stack.hpp"
#include "framework/boot/control.hpp"
#include "framework/channel/channel.hpp"
#include "framework/rma/rma.hpp"

namespace systole {

class Modules {
 public:
  Modules(const Catalog& catalog, const systole_mca_services_t& services, systole_mca_job_t& job,
          Progress& progress)
      : catalog_(catalog), services_(services), job_(job), progress_(progress) {}

  // ---- Selecting. Each throws with the cause. ----

  // Sets the job's rank and size. It may be tried again.
  void open_boot(const Filter& filter);
  // Collective, for the other frameworks but device, from the lowest up.
  Stack& open(const Framework& framework);
  // Chooses a device module, and enables it if it is `for_use`.
  std::unique_ptr<Stack> open_devices(bool for_use);
  // Finalizes all but the boot module, in reverse order; and then that one.
  void close_above_boot();
  void close_boot();

  // ---- Calling ----

  const systole_boot_module_t* boot() const { return progress_.boot; }
  // Null if the boot module has its own job control.
  control::Control* control() const { return control_.get(); }
  const systole_rma_module_t& rma(int pe) const { return *rma_->table<systole_rma_module_t>(pe); }
  const systole_atomic_module_t& atomic() const { return *atomic_; }
  const systole_channel_module_t& channel(int pe) const {
    return *channel_->table<systole_channel_module_t>(pe);
  }
  // Drives the modules for device memory, which Progress does not.
  bool progress_for_devices() const { return device_progress_.run(); }

  // ---- Asking ----

  // Null if that framework has not been opened yet.
  const Stack* stack(std::string_view framework) const;
  // As `next` in mca.h.
  const void* below(const systole_mca_component_t* component, int pe) const;
  // Whether no module has anything in flight; see `settled` in mca.h.
  bool are_settled() const;
  // Such as "rma/example": one that could not tell. Empty if all can.
  std::string without_settled() const;
  // Whether the progress thread may call all the modules beside the program.
  bool are_concurrent() const;
  // Whether a component in use has exit handlers or static destructors.
  bool clean_up_at_exit() const;
  // For base_verbose. `devices` may be null.
  std::string selection_report(const Stack* devices) const;

 private:
  void admit(const Stack& stack);

  const Catalog& catalog_;
  const systole_mca_services_t& services_;
  systole_mca_job_t& job_;
  Progress& progress_;
  Progress device_progress_;
  std::vector<std::unique_ptr<Stack>> stacks_;  // lowest first
  std::unique_ptr<control::Control> control_;
  std::atomic<const Stack*> devices_ = nullptr;  // from its modules' enable on
  const Stack* rma_ = nullptr;
  const systole_atomic_module_t* atomic_ = nullptr;
  const Stack* channel_ = nullptr;
};

}  // namespace systole
