// Opening the module, and choosing among its devices.
#include "framework/device/state.hpp"

namespace systole {

Devices::Devices(systole_mca_job_t& job, const Progress& progress, const Trace& trace,
                 Opener opener)
    : job_(job), progress_(progress), trace_(trace), opener_(std::move(opener)) {}

Devices::~Devices() { close(); }

void Devices::close() {
  __atomic_store_n(&job_.devices_in_use, 0, __ATOMIC_RELAXED);  // no other thread is left
  state_.reset();
}

Devices::State& Devices::state() {
  if (in_use()) [[likely]]
    return *state_;
  const std::scoped_lock lock(opening_);
  if (state_) return *state_;
  int rank_on_host = 0;
  for (int pe = 0; pe < job_.pe; ++pe) rank_on_host += progress_.boot->is_local(pe) != 0 ? 1 : 0;
  try {
    state_ = std::make_unique<State>(opener_(), rank_on_host);
  } catch (const Error& error) {
    fatal(error.what());
  }
  __atomic_store_n(&job_.devices_in_use, 1, __ATOMIC_RELEASE);  // publishes state_
  return *state_;
}

const Stack& Devices::stack() { return *state().stack; }
const systole_device_module_t& Devices::module() { return state().module; }
const std::string& Devices::component() { return state().name; }
int Devices::count() { return state().count; }
int Devices::current() { return module().current != nullptr ? module().current() : -1; }

int Devices::selected() {
  State& it = state();
  const int own = current();
  int device = -1;
  if (it.selected.compare_exchange_strong(device, own >= 0 ? own : it.usual)) device = it.selected;
  if (own < 0 && it.module.current != nullptr) make_current("systole_device_selected", device);
  return device;
}

bool Devices::is_gpu() {
  State& it = state();
  if (it.is_gpu < 0) it.is_gpu = properties("systole_device_is_gpu", it.usual).is_gpu != 0;
  return it.is_gpu != 0;
}

systole_device_properties_t Devices::properties(const char* function, int device) {
  systole_device_properties_t properties{};
  module().properties(state().checked(function, device), &properties);
  return properties;
}

void Devices::make_current(const char* function, int device) {
  state().checked(function, device);
  if (module().select != nullptr) module().select(device);
}

void Devices::select(const char* function, int device) {
  make_current(function, device);
  state().selected = device;
}

}  // namespace systole
