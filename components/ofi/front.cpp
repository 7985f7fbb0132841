// mca_ofi.so: the parameters of the ofi components, and the loading of impl_ofi.so.
#include <systole/mca/support/deferred.hpp>

#include "settings.hpp"

namespace ofi {
namespace {

namespace deferred = systole::support::deferred;

constexpr int kPriority = 35;

Settings settings;

constexpr auto kRmaParams = settings.rma_params(
    systole_mca_param_t{
        .name = "provider",
        .type = SYSTOLE_MCA_STRING,
        .default_value = "",
        .help = "The provider for all the ofi components, as fi_info names it; empty for the best",
        .text = &settings.provider},
    systole_mca_param_t{
        .name = "domain",
        .type = SYSTOLE_MCA_STRING,
        .default_value = "",
        .help =
            "The network card or interface, as fi_info names it; empty for the provider's choice",
        .text = &settings.domain});
constexpr auto kAtomicParams = settings.atomic_params();
constexpr auto kChannelParams = settings.channel_params();

deferred::Part rma{"impl_ofi.so", "mca_impl_rma", &settings};
deferred::Part atomic{"impl_ofi.so", "mca_impl_atomic", &settings};
deferred::Part channel{"impl_ofi.so", "mca_impl_channel", &settings};

}  // namespace

extern "C" {
SYSTOLE_EXPORT extern const systole_mca_component_t mca_rma_ofi_component =
    deferred::component<rma>("Puts and gets over libfabric", kPriority, kRmaParams.data());
SYSTOLE_EXPORT extern const systole_mca_component_t mca_atomic_ofi_component =
    deferred::component<atomic>("Atomic operations over libfabric", kPriority,
                                kAtomicParams.data());
SYSTOLE_EXPORT extern const systole_mca_component_t mca_channel_ofi_component =
    deferred::component<channel>("Packets over libfabric", kPriority, kChannelParams.data());
}

}  // namespace ofi
