// mca_mpi.so: the parameters, and the tests that decide whether MPI is loaded at all.
#include <systole/mca/boot.h>

#include <systole/mca/support/deferred.hpp>
#include "settings.hpp"

#ifndef SYSTOLE_MPI_SPEAKS_PMI
#define SYSTOLE_MPI_SPEAKS_PMI 0
#endif

namespace mpi {
namespace {

constexpr int kDataPriority = 30;
constexpr int kBootPriority = 80;
constexpr int kAbovePmi = 65;

Settings settings;

bool program_runs_mpi() {
  const auto says_yes = [](const char* name) {
    const auto ask = reinterpret_cast<int (*)(int*)>(program_symbol(name));
    int answer = 0;
    return ask != nullptr && ask(&answer) == 0 && answer != 0;
  };
  return says_yes("PMPI_Initialized") && !says_yes("PMPI_Finalized");
}

const char* data_declines(const systole_mca_services_t* services) {
  return services->job->n_pes > 1 && !has_mpi_launcher() && !program_runs_mpi() ? kNoLauncher
                                                                                : nullptr;
}

template <deferred::Part& kPart>
constexpr systole_mca_component_t data(const char* help, const systole_mca_param_t* params) {
  return deferred::component<kPart>(help, kDataPriority, params, SYSTOLE_MCA_NEEDS_MPIRUN);
}

constexpr const char* kFile = "impl_mpi.so";
deferred::Part boot{kFile, "mca_impl_boot", &settings, nullptr};
deferred::Part rma{kFile, "mca_impl_rma", &settings, data_declines};
deferred::Part atomic{kFile, "mca_impl_atomic", &settings, data_declines};
deferred::Part channel{kFile, "mca_impl_channel", &settings, data_declines};
deferred::Part sched{kFile, "mca_impl_sched", &settings, data_declines};
deferred::Part transfers{kFile, "mca_impl_transfers", &settings, nullptr};
deferred::Part coll{kFile, "mca_impl_coll", &settings, data_declines};

// ---- boot ----
// Where MPI is not running, a stand-in competes, and loads the real module only if it wins.

const systole_mca_services_t* boot_services = nullptr;
int boot_slot = 0;
const systole_boot_module_t* real = nullptr;

const systole_mca_module_t* load_boot(int* priority, const char** reason) {
  *reason = deferred::init<boot>(boot_services, boot_slot);
  return *reason == nullptr ? deferred::query<boot>(priority, reason) : nullptr;
}

const char* enable_stand_in() {
  int priority = 0;
  const char* reason = nullptr;
  real = reinterpret_cast<const systole_boot_module_t*>(load_boot(&priority, &reason));
  return real != nullptr ? real->base.enable() : reason;
}

template <auto kEntry>
constexpr auto kForward = [](auto... arguments) { return (real->*kEntry)(arguments...); };

using Boot = systole_boot_module_t;
constexpr Boot kStandIn = {.base = {.version = SYSTOLE_BOOT_VERSION,
                                    .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_BOOT_KEYS_ONLY,
                                    .enable = enable_stand_in},
                           .pe = kForward<&Boot::pe>,
                           .n_pes = kForward<&Boot::n_pes>,
                           .is_local = kForward<&Boot::is_local>,
                           .host_of = kForward<&Boot::host_of>,
                           .put = kForward<&Boot::put>,
                           .fence = kForward<&Boot::fence>,
                           .get = kForward<&Boot::get>,
                           .leave = kForward<&Boot::leave>,
                           .abort = kForward<&Boot::abort>,
                           .ending = kForward<&Boot::ending>,
                           .before_exit = kForward<&Boot::before_exit>,
                           .allows_thread = kForward<&Boot::allows_thread>};

// boot/pmi would take the one connection to the launcher, and so keep MPI from starting.
bool is_launchers_own_mpi() {
  return SYSTOLE_MPI_SPEAKS_PMI != 0 && !launcher::variable("PMI_FD").empty() &&
         !launcher::is_child_of_pe() && !launcher::sign_of_other_launcher().empty();
}

const char* init_boot(const systole_mca_services_t* services, int slot) {
  boot_services = services;
  boot_slot = slot;
  boot.real = nullptr;
  return nullptr;
}

const systole_mca_module_t* query_boot(int* priority, const char** reason) {
  if (program_runs_mpi()) return load_boot(priority, reason);
  if (!sign_of_several_pes().empty() && !has_mpi_launcher()) {
    *reason = kNoLauncher;
    return nullptr;
  }
  if (program_leaves_start_to_us()) return load_boot(priority, reason);
  *priority = is_launchers_own_mpi() ? kAbovePmi : kFallbackPriority;
  return &kStandIn.base;
}

// ---- Parameters ----

constexpr systole_mca_param_t kRmaParams[] = {
    {.name = "method",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "auto",
     .help = "What carries puts and gets; auto takes windows where they leave the heap sparse "
             "and need no help from their target",
     .number = &settings.rma_method,
     .choices = "auto,windows,messages"},
    {.name = "progress_interval",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "1000",
     .help =
         "Microseconds between the polls of the thread that serves peers for all the mpi "
         "components, or up to 16 times as many while the program keeps polling; 0 for no thread",
     .number = &settings.progress_interval,
     .max = 1'000'000},
    {}};

constexpr systole_mca_param_t kAtomicParams[] = {
    {.name = "method",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "auto",
     .help = "What carries atomics; auto takes windows where they carry all puts and there is no "
             "progress thread",
     .number = &settings.atomic_method,
     .choices = "auto,windows,messages"},
    {}};

constexpr systole_mca_param_t kChannelParams[] = {
    {.name = "eager_limit",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "56k",
     .help = "Packets up to this size are sent without waiting for their receive",
     .number = &settings.eager_limit,
     .max = kLargestInline},
    {.name = "window",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "1m",
     .help = "The most data from one sender that a PE holds for receives that it has not yet made",
     .number = &settings.window,
     .min = kSmallestWindow,
     .max = int64_t{1} << 40},
    {}};

constexpr systole_mca_param_t kSchedParams[] = {
    {.name = "tag",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "-1",
     .help = "The tag that active-schedule.h reserves on the program's communicators; -1 for the "
             "largest",
     .number = &settings.sched_tag,
     .min = -1,
     .max = INT32_MAX},
    {}};

}  // namespace

#define COMPONENT(FRAMEWORK) \
  extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_##FRAMEWORK##_mpi_component

COMPONENT(boot) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                   .help = "MPI_COMM_WORLD is the job; priority 10 unless the program runs MPI",
                   .priority = kBootPriority,
                   .init = init_boot,
                   .query = query_boot,
                   .finalize = deferred::finalize<boot>,
                   .flags = SYSTOLE_MCA_NEEDS_MPIRUN};
COMPONENT(rma) = data<rma>("Puts and gets over MPI's windows or messages", kRmaParams);
COMPONENT(atomic) = data<atomic>("Atomics over MPI's windows or messages", kAtomicParams);
COMPONENT(channel) = data<channel>("Packets over MPI's messages", kChannelParams);
COMPONENT(sched) = data<sched>("Schedules on MPI's persistent requests", kSchedParams);
COMPONENT(coll) = data<coll>("MPI's nonblocking collectives", nullptr);

// See systole/mca/sched_mpi.h, which needs MPI's header.
extern "C" SYSTOLE_EXPORT const void* mca_sched_mpi_on_mpi(const char** reason) {
  *reason = deferred::init<transfers>(nullptr, 0);
  return *reason == nullptr ? deferred::query<transfers>(nullptr, reason) : nullptr;
}

}  // namespace mpi
