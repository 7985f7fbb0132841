// mca_pmix.so: the part of boot/pmix that every job loads. It links no PMIx.
#include <array>

#include <systole/mca/support/deferred.hpp>
#include <systole/mca/support/launcher.hpp>
#include "settings.hpp"

namespace pmix {

using namespace systole::support;

namespace {

Settings settings{};

constexpr std::array<systole_mca_param_t, 2> kParams = {{
    {.name = "collect",
     .type = SYSTOLE_MCA_BOOLEAN,
     .default_value = "0",
     .help = "Send every PE's addresses to every host at start-up, instead of on first use",
     .number = &settings.collect},
    {},
}};

const char* declines(const systole_mca_services_t* /*services*/) {
  if (!launcher::has_pmix_server() || launcher::made_own_pmix_server()) {
    return "no PMIx server started this process";
  }
  return launcher::is_child_of_pe() ? "a PE started this process, not the PMIx server" : nullptr;
}

deferred::Part part{"impl_pmix.so", "mca_impl_boot", &settings, declines};

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_boot_pmix_component =
    deferred::component<part>("A job that mpirun, prterun or srun --mpi=pmix started", 70,
                              kParams.data(), SYSTOLE_MCA_NEEDS_MPIRUN);

}  // namespace pmix
