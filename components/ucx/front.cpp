// mca_ucx.so: the parameters of the ucx components, and the loading of impl_ucx.so.
#include <array>
#include <csignal>
#include <cstdlib>

#include <systole/mca/support/deferred.hpp>
#include <systole/mca/support/engine.hpp>
#include "settings.hpp"

namespace ucx {

using namespace systole::support;

namespace {

constexpr int kPriority = 40;

Settings settings;

// UCX takes these signals as it is loaded. Its handlers displace the program's, can wait for a
// debugger, and swallow SIGHUP. They stay only for a user who has configured them.
class KeptSignals : Pinned {
 public:
  KeptSignals() {
    for (Kept& kept : kept_) sigaction(kept.number, nullptr, &kept.action);
    sigaltstack(nullptr, &stack_);
  }
  ~KeptSignals() {
    if (std::getenv("UCX_HANDLE_ERRORS") != nullptr) return;
    for (const Kept& kept : kept_) sigaction(kept.number, &kept.action, nullptr);
    sigaltstack(&stack_, nullptr);
  }

 private:
  struct Kept {
    int number;
    struct sigaction action;
  };

  std::array<Kept, 5> kept_{{{SIGILL}, {SIGSEGV}, {SIGBUS}, {SIGFPE}, {SIGHUP}}};
  stack_t stack_{};
};

template <deferred::Part& kPart>
constexpr systole_mca_component_t component(const char* help, const systole_mca_param_t* params) {
  systole_mca_component_t result = deferred::component<kPart>(help, kPriority, params);
  result.init = [](const systole_mca_services_t* services, int slot) {
    const KeptSignals kept;
    return deferred::init<kPart>(services, slot);
  };
  return result;
}

constexpr const char* kPaths = "auto,native,messages";

constexpr systole_mca_param_t kRmaParams[] = {
    {.name = "path",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "auto",
     .help = "UCX's own puts and gets, or aggregated messages; auto is native on RDMA hardware",
     .number = &settings.rma_path,
     .choices = kPaths},
    {.name = "zero_copy",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "128k",
     .help = "Puts and gets from this size on are not copied into messages",
     .number = &settings.zero_copy,
     .min = 16,
     .max = 16 << 20},
    {.name = "delay",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "500",
     .help =
         "Microseconds between the progress thread's looks at a PE that is communicating; up to "
         "16 times as many while the program keeps polling",
     .number = &settings.delay,
     .min = 10,
     .max = 60'000'000},
    {.name = "workers",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "8",
     .help = "The most private or serialized contexts of a threaded PE that have their own worker",
     .number = &settings.workers,
     .max = systole::engine::kMostWorkers},
    {}};

constexpr systole_mca_param_t kAtomicParams[] = {
    {.name = "path",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "auto",
     .help = "UCX's own atomics, or messages to the target's CPU; auto is native on RDMA hardware",
     .number = &settings.atomic_path,
     .choices = kPaths},
    {}};

constexpr systole_mca_param_t kChannelParams[] = {
    {.name = "eager_limit",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "60k",
     .help = "Packets up to this size are sent without waiting for their receive",
     .number = &settings.eager_limit,
     .max = systole::engine::kLargestEagerPacket},
    {.name = "window",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "1m",
     .help = "The most data from one sender that a PE holds for receives that it has not yet made",
     .number = &settings.window},
    {}};

deferred::Part rma{"impl_ucx.so", "mca_impl_rma", &settings};
deferred::Part atomic{"impl_ucx.so", "mca_impl_atomic", &settings};
deferred::Part channel{"impl_ucx.so", "mca_impl_channel", &settings};

}  // namespace

extern "C" {
SYSTOLE_EXPORT extern const systole_mca_component_t mca_rma_ucx_component =
    component<rma>("Puts and gets over UCX", kRmaParams);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_atomic_ucx_component =
    component<atomic>("Atomic operations over UCX", kAtomicParams);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_channel_ucx_component =
    component<channel>("Packets over UCX", kChannelParams);
}

}  // namespace ucx
