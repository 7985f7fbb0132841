// mca_ucx.so: the parameters of the ucx components, and the loading of impl_ucx.so.
#include <systole/mca/support/deferred.hpp>
#include <systole/mca/support/engine_params.hpp>

namespace ucx {
namespace {

namespace deferred = systole::support::deferred;

constexpr int kPriority = 40;

systole::engine::Settings settings;

constexpr auto kRmaParams = settings.rma_params();
constexpr auto kAtomicParams = settings.atomic_params();
constexpr auto kChannelParams = settings.channel_params();

deferred::Part rma{"impl_ucx.so", "mca_impl_rma", &settings, nullptr, "UCX_HANDLE_ERRORS"};
deferred::Part atomic{"impl_ucx.so", "mca_impl_atomic", &settings, nullptr, "UCX_HANDLE_ERRORS"};
deferred::Part channel{"impl_ucx.so", "mca_impl_channel", &settings, nullptr, "UCX_HANDLE_ERRORS"};

}  // namespace

extern "C" {
SYSTOLE_EXPORT extern const systole_mca_component_t mca_rma_ucx_component =
    deferred::component<rma>("Puts and gets over UCX", kPriority, kRmaParams.data());
SYSTOLE_EXPORT extern const systole_mca_component_t mca_atomic_ucx_component =
    deferred::component<atomic>("Atomic operations over UCX", kPriority, kAtomicParams.data());
SYSTOLE_EXPORT extern const systole_mca_component_t mca_channel_ucx_component =
    deferred::component<channel>("Packets over UCX", kPriority, kChannelParams.data());
}

}  // namespace ucx
