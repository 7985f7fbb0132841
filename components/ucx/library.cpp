#include "library.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include <systole/mca/support/limits.hpp>
#include "thread.hpp"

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

}  // namespace

void check(ucs_status_t status, const char* call) {
  if (status != UCS_OK) throw Error(cat(call, ": ", ucs_status_string(status)));
}

std::shared_ptr<Library> Library::share() {
  static auto& existing = *new std::weak_ptr<Library>;
  std::shared_ptr<Library> library = existing.lock();
  if (!library) existing = library = std::make_shared<Library>();
  return library;
}

Library::Library() {
  demand_room({.who = "UCX", .descriptors = 48, .address_space_mib = 128, .file_size_mib = 8});
  open(true);
  const std::string resources = describe();
  const auto has = [&](const char* name) { return resources.find(name) != std::string::npos; };
  has_rdma_ = std::ranges::any_of(
      std::initializer_list{" rc_verbs/", " rc_mlx5/", " dc_mlx5/", " ugni_rdma/"}, has);
  // UCX warns of settings for a transport that it does not use.
  if (!has(" tcp/")) open(false);
}

void Library::open(bool tune_tcp) {
  context_.reset();
  ucp_config_t* config = nullptr;
  check(ucp_config_read(nullptr, nullptr, &config), "ucp_config_read");
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> owner(config, ucp_config_release);
  if (tune_tcp) {
    // A full parcel is then one system call.
    suggest_for_tcp(config, "TX_SEG_SIZE", "64k");
    // A blocking connect to a host that is cut off would stop this PE for minutes.
    suggest_for_tcp(config, "CONN_NB", "y");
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

Worker::Worker(const Library& library, ucp_am_recv_callback_t on_message, void* argument) {
  const HelperMask for_new_threads;
  const ucp_worker_params_t params{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                   .thread_mode = UCS_THREAD_MODE_SERIALIZED};
  ucp_worker_h worker = nullptr;
  const ucs_status_t status = ucp_worker_create(library.get(), &params, &worker);
  if (status == UCS_ERR_NO_MEMORY || status == UCS_ERR_NO_RESOURCE) {
    throw Error(
        "there is no memory for a worker; if /dev/shm is full, enlarge it or set UCX_TLS=^posix");
  }
  check(status, "ucp_worker_create");
  worker_.reset(worker);

  const ucp_am_handler_param_t handler{
      .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                    UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
      .id = kMessageId,
      .flags = UCP_AM_FLAG_WHOLE_MSG,
      .cb = on_message,
      .arg = argument};
  check(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");
  check(ucp_worker_get_efd(worker, &descriptor_), "ucp_worker_get_efd");

  ucp_worker_attr_t attributes{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
  check(ucp_worker_query(worker, &attributes), "ucp_worker_query");
  address_.assign(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
  ucp_worker_release_address(worker, attributes.address);
}

// Not UCP_ERR_HANDLING_MODE_PEER, which gives up shared memory and TCP's zero-copy rendezvous for
// a recovery that we do not attempt. A broken connection still reaches the handler, and the
// heartbeat covers the rest.
ucs_status_t Worker::connect(const std::string& address, ucp_err_handler_t on_error,
                             ucp_ep_h* endpoint) const {
  const ucp_ep_params_t params{
      .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER,
      .address = reinterpret_cast<const ucp_address_t*>(address.data()),
      .err_handler = on_error};
  return ucp_ep_create(get(), &params, endpoint);
}

}  // namespace ucx
