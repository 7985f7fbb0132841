// impl_ofi.so: the network engine's adapter for libfabric.
#include <systole/mca/support/limits.hpp>

#include "connection.hpp"

extern "C" SYSTOLE_EXPORT const void* mca_impl_settings;
const void* mca_impl_settings = nullptr;

namespace ofi {
namespace {

const Settings& settings() { return *static_cast<const Settings*>(mca_impl_settings); }

class Adapter final : public engine::Adapter {
 public:
  void start() override {
    if (!provider_.is_on_fabric()) return;
    // Slingshot's driver does not count what it pins against that limit.
    if (provider_.core() != "cxi") demand_locked_memory("libfabric", 64);
    services->keep_pages();
  }

  engine::Traits traits() const override {
    engine::Traits traits = settings().traits();
    traits.bodies_can_wait = true;
    traits.registers_buffers = provider_.is_on_fabric();
    traits.key_grain = engine::kUsualKeyGrain;
    traits.largest_native = provider_.info()->ep_attr->max_msg_size;
    // A job on one host has chosen ofi in order to behave as if each PE had its own.
    traits.watches_own_host = true;
    traits.medium = provider_.is_on_fabric() ? engine::Medium::kBest : engine::Medium::kTcp;
    return traits;
  }

  std::unique_ptr<engine::Worker> make_worker(engine::Inbox& inbox,
                                              engine::Purpose purpose) override {
    const bool is_optional = purpose == engine::Purpose::kContext;
    if (is_optional && !make_room({"a worker", 48, 256}).empty()) return nullptr;
    try {
      auto worker = std::make_unique<Worker>(provider_, inbox, purpose);
      if (purpose == engine::Purpose::kFirst) first_ = worker.get();
      return worker;
    } catch (const Error&) {  // a card has only so many endpoints
      if (is_optional) return nullptr;
      throw;
    }
  }

  bool enable_rma() override {
    return Settings::is_native(settings().rma_path,
                               provider_.has_rma_in_hardware() && !first_->emulates_rma());
  }
  bool wants_native_atomics() const override {
    return Settings::is_native(settings().atomic_path, provider_.has_atomics_in_hardware());
  }
  void enable_atomics() override {
    engine::agree_on_atomics(wants_native_atomics(), "atomic_ofi_path");
    if (wants_native_atomics()) check_atomics(first_->endpoint());
  }

 private:
  const Provider provider_{settings()};
  const Worker* first_ = nullptr;
};

}  // namespace
}  // namespace ofi

namespace systole::engine {

std::unique_ptr<Adapter> open_adapter() try {
  return std::make_unique<ofi::Adapter>();
} catch (const support::Error& error) {
  throw support::Error(support::cat("libfabric cannot start (", error.what(),
                                    "); see rma_ofi_provider, rma_ofi_domain and FI_PROVIDER"));
}

extern "C" {
SYSTOLE_EXPORT extern const systole_mca_component_t mca_impl_rma = component(Framework::kRma);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_impl_atomic = component(Framework::kAtomic);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_impl_channel =
    component(Framework::kChannel);
}

}  // namespace systole::engine
