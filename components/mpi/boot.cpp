// boot/mpi: the job is MPI_COMM_WORLD, and a PE's number is its rank.
#include <systole/mca/boot.h>
#include <systole/private/launch.h>

#include <climits>
#include <cstring>
#include <numeric>
#include <string_view>

#include <systole/mca/support/sigterm.hpp>
#include "notices.hpp"

namespace mpi {
namespace {

// Most PEs leave together, and then nobody need be told.
constexpr auto kLateToLeave = 1s;

struct Boot {
  const std::shared_ptr<const Session> session = Session::share();
  Comm leaving = Comm::duplicate(session->comm);
  Notices notices{*session};
  FlushOnSigterm flush_on_sigterm;
  std::string unpublished;  // for each entry its key, the value's size in digits, and the value
  std::vector<std::string> published{static_cast<size_t>(session->n_pes)};
  std::atomic<uint64_t> idle_stamp = 0;
}* boot = nullptr;

void put(const char* key, const void* value, size_t bytes) {
  boot->unpublished.append(key).append(1, '\0').append(cat(bytes)).append(1, '\0');
  if (bytes != 0) boot->unpublished.append(static_cast<const char*>(value), bytes);
}

long get(int pe, const char* key, void* value, size_t capacity) {
  const std::string& all = boot->published[static_cast<size_t>(pe)];
  for (const char* entry = all.data(); entry != all.data() + all.size();) {
    char* end = nullptr;
    const size_t bytes = std::strtoul(entry + std::strlen(entry) + 1, &end, 10);
    if (std::strcmp(std::exchange(entry, end + 1 + bytes), key) != 0) continue;
    std::copy_n(end + 1, std::min(capacity, bytes), static_cast<char*>(value));
    return static_cast<long>(bytes);
  }
  return -1;
}

void fence() {
  MPI_Comm comm = boot->session->comm;
  MPI_Request request = MPI_REQUEST_NULL;
  const auto finish = [&](int started) {
    check(started, "exchange the PEs' keys");
    wait_until("shmem_init", [&] { return test(request, "exchange the PEs' keys"); });
  };
  const std::string own = std::exchange(boot->unpublished, {});
  const int own_size = static_cast<int>(std::min<size_t>(own.size(), INT_MAX));
  std::vector<int> sizes(boot->published.size());
  finish(PMPI_Iallgather(&own_size, 1, MPI_INT, sizes.data(), 1, MPI_INT, comm, &request));

  const size_t total = std::accumulate(sizes.begin(), sizes.end(), size_t{0});
  if (total == 0) return;
  if (total >= INT_MAX) fatal("the PEs published ", total, " bytes at once; the limit is 2 GiB");
  std::vector<int> offsets(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), offsets.begin(), 0);
  std::string all(total, '\0');
  finish(PMPI_Iallgatherv(own.data(), own_size, MPI_BYTE, all.data(), sizes.data(), offsets.data(),
                          MPI_BYTE, comm, &request));
  for (size_t pe = 0; pe < sizes.size(); ++pe) {
    boot->published[pe].append(all, static_cast<size_t>(offsets[pe]),
                               static_cast<size_t>(sizes[pe]));
  }
}

int ending(int* status) {
  boot->notices.poll();
  return boot->notices.is_ending(status) ? 1 : 0;
}

// Not the runtime's wait, to which a PE that has left is a fault.
void leave() {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(boot->leaving, &request), "start the last barrier");
  const Clock::time_point late = Clock::now() + kLateToLeave;
  bool announced = false;
  for (Backoff backoff; !test(request, "pass the last barrier"); backoff.pause()) {
    services->still_waiting();
    if (services->progress() != 0) backoff.reset();
    if (int status = 0; ending(&status) != 0) services->exit_with_job(status);
    if (Clock::now() > late && !std::exchange(announced, true)) boot->notices.depart();
  }
}

// Only this PE's own waits are known, so a wait on memory is found endless when it alone remains.
systole_boot_state_t state(int pe, uint64_t* stamp) {
  *stamp = pe == boot->session->pe ? boot->idle_stamp.load() : 0;
  return boot->notices.has_departed(pe) ? SYSTOLE_BOOT_LEFT : SYSTOLE_BOOT_RUNNING;
}

// Under a launcher that MPI does not know, there would silently be N jobs of one PE.
const char* split_job() {
  int size = 0;
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  const std::string sign = sign_of_several_pes();
  if (size > 1 || sign.empty()) return nullptr;
  return lasting(cat("MPI_COMM_WORLD is not the job: it has one rank, but ", sign,
                     "; start the job with the launcher of Systole's MPI"));
}

const char* enable() {
  boot = new Boot;
  lifetime::on_early_exit([] { boot->notices.exit_with_job(); });
  if (launcher::has_pmix_server()) launcher::own_pmix_identity();
  if (boot->session->n_pes > 1) launcher::write_stdout_by_lines();
  if (const char* reason = split_job()) return reason;
  if (boot->session->allows_threads && boot->session->n_pes > 1)
    services->add_duty([] { return boot->notices.attend(), 0; });
  return nullptr;
}

constexpr systole_boot_module_t kModule = {
    .base = {.version = SYSTOLE_BOOT_VERSION, .flags = SYSTOLE_MCA_COMPLETE, .enable = enable},
    .pe = [] { return boot->session->pe; },
    .n_pes = [] { return boot->session->n_pes; },
    .is_local = [](int pe) { return boot->session->is_local(pe) ? 1 : 0; },
    .host_of = [](int pe) { return boot->session->host_of(pe); },
    .put = put,
    .fence = fence,
    .get = get,
    .leave = leave,
    .abort = [](int status) { return boot->notices.end_job(status) ? 1 : 0; },
    .ending = ending,
    .any_departed = [] { return boot->notices.any_departed() ? 1 : 0; },
    .set_idle = [](uint64_t stamp) { boot->idle_stamp = stamp; },
    .state = state,
    .before_exit = [] { boot->notices.exit_with_job(); },
    .call_roll =
        [](uint64_t topic) {
          boot->notices.call_roll(topic);
          return 1;
        },
    .chair = [](uint64_t topic) { return boot->notices.chair(topic); },
    .answer = [](uint64_t topic, const char* text,
                 size_t bytes) { boot->notices.answer(topic, {text, bytes}); },
    .heard = [](uint64_t topic, int pe,
                char* text) { return boot->notices.heard(topic, pe, text); },
    .allows_thread = [] { return boot->session->allows_threads ? 1 : 0; }};

// With more PEs there, split_job has declined.
bool is_alone_under_oshrun() {
  return launcher::variable(SYSTOLE_LAUNCH_ENV_N_PES) == "1" &&
         launcher::variable("OMPI_COMM_WORLD_SIZE").empty();
}

const systole_mca_module_t* query(int* priority, const char** reason) {
  *reason = lifetime::obstacle();
  if (*reason == nullptr && lifetime::is_running()) *reason = split_job();
  if (*reason != nullptr) return nullptr;
  // A job stays with the component that first started it, and oshrun's own job with oshrun.
  if ((lifetime::was_started_by_systole() || is_alone_under_oshrun()) &&
      !program_leaves_start_to_us())
    *priority = kFallbackPriority;
  return &kModule.base;
}

void finalize() {
  delete boot;
  boot = nullptr;
}

}  // namespace

MPI_COMPONENT(boot) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                       .init = keep_services,
                       .query = query,
                       .finalize = finalize};

}  // namespace mpi
