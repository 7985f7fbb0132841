#include "library.hpp"

#include <ucs/debug/log_def.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <systole/mca/support/limits.hpp>
#include <systole/mca/support/thread.hpp>

namespace ucx {
namespace {

// A default of ours for UCX_TCP_name.
void suggest_for_tcp(ucp_config_t* config, const std::string& name, const char* value) {
  if (std::getenv(("UCX_TCP_" + name).c_str()) != nullptr) return;
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  const bool prefixed = major > 1 || minor >= 17;
  check(ucp_config_modify(config, (prefixed ? "TCP_" + name : name).c_str(), value),
        "ucp_config_modify");
}

// UCX's posix and cma transports go through a peer's process. They avoid a peer in another PID
// namespace, but fail on one that is in another user namespace.
bool has_closed_neighbour() {
  for (int pe = 0; pe < services->job->n_pes; ++pe) {
    const int process = pe != services->job->pe ? services->process_of(pe) : 0;
    if (process != 0 && access(cat("/proc/", process, "/ns/user").c_str(), F_OK) != 0 &&
        errno == EACCES)
      return true;
  }
  return false;
}

// UCX logs that it cannot pin memory, and then tries again for ever.
ucs_log_func_rc_t end_if_out_of_locked_memory(const char* /*file*/, unsigned /*line*/,
                                              const char* /*function*/, ucs_log_level_t level,
                                              const ucs_log_component_config_t* /*component*/,
                                              const char* format, va_list arguments) {
  if (level > UCS_LOG_LEVEL_ERROR) return UCS_LOG_FUNC_RC_CONTINUE;
  std::array<char, 1024> buffer{};
  std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
  const std::string_view text = buffer.data();
  if (text.find("ulimit -l") != text.npos) fatal("UCX cannot register memory", lock_limit_hint());
  return UCS_LOG_FUNC_RC_CONTINUE;
}

}  // namespace

void check(ucs_status_t status, const char* call) {
  if (status != UCS_OK) throw Error(cat(call, ": ", ucs_status_string(status)));
}

Library::Library() {
  demand_room({.who = "UCX", .descriptors = 48, .address_space_mib = 128, .file_size_mib = 8});
  open(true);
  const std::string resources = describe();
  const auto has = [&](const char* name) { return resources.find(name) != std::string::npos; };
  has_rdma_ = std::ranges::any_of(
      std::initializer_list{" rc_verbs/", " rc_mlx5/", " dc_mlx5/", " ugni_rdma/"}, has);
  has_fabric_ = has_rdma_ ||
                std::ranges::any_of(std::initializer_list{" ud_verbs/", " ud_mlx5/", " srd/"}, has);
  has_tcp_ = has(" tcp/");
  // UCX warns of settings for a transport that it does not use.
  if (!has_tcp_) open(false);
  if (has_fabric_) ucs_log_push_handler(end_if_out_of_locked_memory);
}

Library::~Library() {
  if (has_fabric_) ucs_log_pop_handler();
  for (ucp_mem_h handle : registered_) ucp_mem_unmap(get(), handle);
}

void Library::open(bool tune_tcp) {
  context_.reset();
  ucp_config_t* config = nullptr;
  check(ucp_config_read(nullptr, nullptr, &config), "ucp_config_read");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> owner(config, ucp_config_release);
  if (std::getenv("UCX_TLS") == nullptr && has_closed_neighbour())
    check(ucp_config_modify(config, "TLS", "^posix,cma"), "ucp_config_modify");
  if (tune_tcp) {
    // A full batch is then one system call.
    suggest_for_tcp(config, "TX_SEG_SIZE", "64k");
    // A blocking connect to a host that is cut off would stop this PE for minutes.
    suggest_for_tcp(config, "CONN_NB", "y");
    // Its probes would give an idle connection up after half a minute of outage.
    suggest_for_tcp(config, "KEEPIDLE", "inf");
  }
  const ucp_params_t params{.field_mask = UCP_PARAM_FIELD_FEATURES |
                                          UCP_PARAM_FIELD_MT_WORKERS_SHARED |
                                          UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                            .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO32 |
                                        UCP_FEATURE_AMO64 | UCP_FEATURE_WAKEUP,
                            .mt_workers_shared = 1,
                            .estimated_num_eps = static_cast<size_t>(services->job->n_pes)};
  const HelperMask for_new_threads;
  ucp_context_h context = nullptr;
  check(ucp_init(&params, config, &context), "ucp_init");
  context_.reset(context);
}

// Nothing else in UCP tells which transports the hardware and the user's settings have left.
std::string Library::describe() const {
  char* buffer = nullptr;
  size_t size = 0;
  FILE* stream = open_memstream(&buffer, &size);
  if (stream == nullptr) throw std::bad_alloc();
  ucp_context_print_info(get(), stream);
  std::fclose(stream);
  const std::unique_ptr<char, void (*)(void*)> owner(buffer, std::free);
  return {buffer, size};
}

std::string Library::expose(std::span<char> range) {
  const ucp_mem_map_params_t params{
      .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH,
      .address = range.data(),
      .length = range.size()};
  ucp_mem_h handle = nullptr;
  if (const ucs_status_t status = ucp_mem_map(get(), &params, &handle); status != UCS_OK) {
    fatal("UCX cannot register ", range.size(),
          " bytes of symmetric memory: ", ucs_status_string(status), lock_limit_hint());
  }
  registered_.push_back(handle);
  void* packed = nullptr;
  size_t bytes = 0;
  check(ucp_rkey_pack(get(), handle, &packed, &bytes), "ucp_rkey_pack");
  std::string key(reinterpret_cast<const char*>(&params.address), sizeof params.address);
  key.append(static_cast<const char*>(packed), bytes);
  ucp_rkey_buffer_release(packed);
  return key;
}

}  // namespace ucx
