// boot/mpi: the job is MPI_COMM_WORLD, and a PE's number is its rank.
#include <systole/mca/boot.h>
#include <systole/private/launch.h>

#include <climits>
#include <cstring>
#include <numeric>
#include <string_view>

#include <systole/mca/support/sigterm.hpp>
#include "session.hpp"

namespace mpi {
namespace {

struct Boot {
  const std::shared_ptr<const Session> session = Session::share();
  FlushOnSigterm flush_on_sigterm;
  std::string unpublished;  // for each entry its key, the value's size in digits, and the value
  std::vector<std::string> published{static_cast<size_t>(session->n_pes)};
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

// Open MPI's launcher needs no more than the exit, unless the status is 0, and then says less.
int end_job(int status) {
  if (status == 0 || launcher::variable("OMPI_COMM_WORLD_SIZE").empty())
    PMPI_Abort(MPI_COMM_WORLD, status);
  return 1;
}

// A peer may be waiting in MPI for a transfer that the program has started here.
int drive_mpi(int* /*status*/) {
  int may_call = boot->session->allows_threads ? 1 : 0;
  if (may_call == 0) PMPI_Is_thread_main(&may_call);
  if (int found = 0; may_call != 0)
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, boot->session->comm, &found, MPI_STATUS_IGNORE);
  return 0;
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
  if (has_mpi_launcher()) launcher::own_pmix_identity();
  if (boot->session->n_pes > 1) launcher::write_stdout_by_lines();
  return split_job();
}

constexpr systole_boot_module_t kModule = {
    .base = {.version = SYSTOLE_BOOT_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_BOOT_KEYS_ONLY,
             .enable = enable},
    .pe = [] { return boot->session->pe; },
    .n_pes = [] { return boot->session->n_pes; },
    .is_local = [](int pe) { return boot->session->is_local(pe) ? 1 : 0; },
    .host_of = [](int pe) { return boot->session->host_of(pe); },
    .put = put,
    .fence = fence,
    .get = get,
    .leave = fence,
    .abort = end_job,
    .ending = drive_mpi,
    .before_exit = launcher::leave_pmix_server,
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
