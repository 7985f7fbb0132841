// boot/pmix: a job that mpirun, prterun or srun started.
#include <systole/mca/boot.h>

#include <cstdio>
#include <systole/mca/support/launcher.hpp>
#include <systole/mca/support/sigterm.hpp>

#include "rounds.hpp"
#include "settings.hpp"

extern "C" {
SYSTOLE_EXPORT const void* mca_impl_settings = nullptr;
}

namespace pmix {
namespace {

// From the first init to the end of the process. A launcher takes PMIx_Finalize for the process's
// last word, while the program may yet init again, or start MPI.
struct Session {
  Client client;
  std::vector<int> hosts = client.hosts();
  Rounds rounds{client, hosts};
  pid_t process = getpid();
  std::atomic<bool> in_job = false;
  std::atomic<int> aborted_with = -1;
  std::optional<FlushOnSigterm> flush_on_sigterm;
};

Session* session = nullptr;

// Nobody is left to end this process.
void on_lost_server() {
  int status = session->aborted_with;
  const auto* boot = session->in_job
                         ? static_cast<const systole_boot_module_t*>(services->table("boot", 0))
                         : nullptr;
  if (status >= 0 || (boot != nullptr && boot->ending != nullptr && boot->ending(&status) != 0))
    _exit(status);
  dprintf(STDERR_FILENO, "systole: error on PE %d: the launcher's PMIx server is gone\n",
          session->client.pe());
  _exit(1);
}

const char* enable() {
  try {
    if (session == nullptr) {
      session = new Session;
      session->client.on_lost_server(on_lost_server);
      launcher::own_pmix_identity();
      if (session->client.n_pes() > 1) launcher::write_stdout_by_lines();
    }
    const auto& settings = *static_cast<const Settings*>(mca_impl_settings);
    session->rounds.begin({.collect = settings.collect != 0,
                           .peer_timeout = std::chrono::seconds(services->job->peer_timeout)});
    session->in_job = true;
    session->flush_on_sigterm.emplace();
    return nullptr;
  } catch (const std::exception& error) {
    return lasting(error.what());
  }
}

// After the program's exit handlers, which may finalize MPI or call the library.
[[gnu::destructor]] void at_unload() {
  if (session == nullptr || session->process != getpid()) return;
  if (session->in_job) services->before_unload();
  if (session->in_job) return;
  try {
    session->rounds.announce_exit();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then there is nobody to tell
  }
  session->client.disconnect();
}

void fence() {
  or_fatal([] { session->rounds.fence(); });
}

void put(const char* key, const void* value, size_t bytes) {
  or_fatal([&] { session->rounds.put(key, {static_cast<const char*>(value), bytes}); });
}

long get(int pe, const char* key, void* value, size_t capacity) {
  const auto found = or_fatal([&] { return session->rounds.get(pe, key); });
  if (!found) return -1;
  found->copy(static_cast<char*>(value), capacity);
  return static_cast<long>(found->size());
}

int end_job(int status) {
  session->aborted_with = status;
  session->client.abort(status);
  return 1;
}

constexpr systole_boot_module_t kModule = {
    .base = {.version = SYSTOLE_BOOT_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_BOOT_KEYS_ONLY,
             .enable = enable},
    .pe = [] { return session->client.pe(); },
    .n_pes = [] { return session->client.n_pes(); },
    .is_local = [](int pe) { return session->client.is_local(pe) ? 1 : 0; },
    .host_of = [](int pe) { return session->hosts[static_cast<size_t>(pe)]; },
    .put = put,
    .fence = fence,
    .get = get,
    .leave = fence,
    .abort = end_job,
    .before_exit =
        [] {
          session->client.disconnect();
          launcher::leave_pmix_server();
        },
    .allows_thread = [] { return 1; }};

void finalize() {
  if (session == nullptr) return;
  session->flush_on_sigterm.reset();
  session->in_job = false;
}

}  // namespace

extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_impl_boot = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .init = keep_services,
    .query = [](int*, const char**) { return &kModule.base; },
    .finalize = finalize};

}  // namespace pmix
