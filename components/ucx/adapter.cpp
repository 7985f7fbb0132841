// impl_ucx.so: the network engine's adapter for UCX.
#include <deque>
#include <systole/mca/support/engine_params.hpp>
#include <systole/mca/support/limits.hpp>
#include <systole/mca/support/thread.hpp>

#include "connection.hpp"

extern "C" SYSTOLE_EXPORT const void* mca_impl_settings;
const void* mca_impl_settings = nullptr;

namespace ucx {
namespace {

using engine::Settings;

const Settings& settings() { return *static_cast<const Settings*>(mca_impl_settings); }

class Worker final : public engine::Worker {
 public:
  Worker(Library& library, engine::Inbox& inbox) : library_(library) {
    const HelperMask for_new_threads;
    const ucp_worker_params_t params{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                     .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    ucp_worker_h worker = nullptr;
    const ucs_status_t status = ucp_worker_create(library.get(), &params, &worker);
    if (status == UCS_ERR_NO_MEMORY || status == UCS_ERR_NO_RESOURCE) {
      throw Error(
          "ucx: there is no memory for a worker; if /dev/shm is full, enlarge it or set "
          "UCX_TLS=^posix");
    }
    check(status, "ucp_worker_create");
    worker_.reset(worker);

    const ucp_am_handler_param_t handler{
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = kMessageId,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message,
        .arg = &inbox};
    check(ucp_worker_set_am_recv_handler(worker, &handler), "ucp_worker_set_am_recv_handler");
    check(ucp_worker_get_efd(worker, &descriptor_), "ucp_worker_get_efd");

    ucp_worker_attr_t attributes{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
    check(ucp_worker_query(worker, &attributes), "ucp_worker_query");
    address_.assign(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
    ucp_worker_release_address(worker, attributes.address);
  }

  std::string address() const override { return address_; }

  std::unique_ptr<engine::Connection> connect(int pe, std::string_view address,
                                              engine::Peer& peer) override {
    return std::make_unique<Connection>(worker_.get(), pe, address, peers_.emplace_back(&peer));
  }

  void fetch(int pe, void* ticket, std::span<char> dest, Operation& operation) override {
    if (ticket == nullptr) fatal("a message from PE ", pe, " lacks its body");
    ucp_request_param_t params = params_for(&operation);
    params.cb.recv_am = [](void* request, ucs_status_t status, size_t /*bytes*/, void* finished) {
      params_for(nullptr).cb.send(request, status, finished);
    };
    began(ucp_am_recv_data_nbx(worker_.get(), ticket, dest.data(), dest.size(), &params),
          &operation);
  }

  std::string expose(std::span<char> range) override { return library_.expose(range); }
  void discard(void* ticket) override { ucp_am_data_release(worker_.get(), ticket); }
  bool poll() override { return ucp_worker_progress(worker_.get()) != 0; }

  int arm() override {
    const ucs_status_t status = ucp_worker_arm(worker_.get());
    if (status != UCS_ERR_BUSY) check(status, "ucp_worker_arm");
    return status == UCS_OK ? descriptor_ : kBusy;
  }

 private:
  static ucs_status_t on_message(void* inbox, const void* header, size_t header_bytes, void* data,
                                 size_t bytes, const ucp_am_recv_param_t* params) {
    const bool has_body = (params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
    or_fatal([&] {
      static_cast<engine::Inbox*>(inbox)->arrive(
          {static_cast<const char*>(has_body ? header : data), has_body ? header_bytes : bytes},
          has_body ? data : nullptr);
    });
    return has_body ? UCS_INPROGRESS : UCS_OK;
  }

  Library& library_;
  std::deque<engine::Peer*> peers_;
  std::unique_ptr<ucp_worker, void (*)(ucp_worker_h)> worker_{nullptr, ucp_worker_destroy};
  std::string address_;
  int descriptor_ = -1;
};

class Adapter final : public engine::Adapter {
 public:
  void start() override {
    if (library_.has_fabric()) demand_locked_memory("UCX", 64);
    // UCX also registers the buffers of a rendezvous, and remembers them.
    if (registers_buffers()) services->keep_pages();
  }

  engine::Traits traits() const override {
    engine::Traits traits = settings().traits();
    traits.bodies_can_wait = true;
    traits.registers_buffers = registers_buffers();
    traits.key_grain = engine::kUsualKeyGrain;
    // A job on one host has chosen ucx in order to behave as if each PE had its own.
    traits.watches_own_host = true;
    if (library_.has_tcp() && !library_.has_fabric()) {
      const bool is_chosen =
          std::getenv("UCX_TLS") != nullptr || std::getenv("UCX_NET_DEVICES") != nullptr;
      traits.medium = is_chosen ? engine::Medium::kChosenTcp : engine::Medium::kTcp;
    }
    return traits;
  }

  std::unique_ptr<engine::Worker> make_worker(engine::Inbox& inbox,
                                              engine::Purpose purpose) override {
    const bool is_optional = purpose == engine::Purpose::kContext;
    if (is_optional && !make_room({"a worker", 48, 64}).empty()) return nullptr;
    try {
      return std::make_unique<Worker>(library_, inbox);
    } catch (const Error&) {  // such as a full /dev/shm, which UCX has reported
      if (is_optional) return nullptr;
      throw;
    }
  }

  bool enable_rma() override { return is_native(settings().rma_path); }
  bool wants_native_atomics() const override { return is_native(settings().atomic_path); }

  void enable_atomics() override {
    engine::agree_on_atomics(wants_native_atomics(), "atomic_ucx_path");
  }

 private:
  bool is_native(int64_t path) const { return Settings::is_native(path, library_.has_rdma()); }
  bool registers_buffers() const {
    return library_.has_fabric() || is_native(settings().rma_path) || wants_native_atomics();
  }

  Library library_;
};

}  // namespace
}  // namespace ucx

namespace systole::engine {

std::unique_ptr<Adapter> open_adapter() try {
  return std::make_unique<ucx::Adapter>();
} catch (const support::Error& error) {
  throw support::Error(
      support::cat("UCX cannot start (", error.what(), "); see UCX_TLS and UCX_NET_DEVICES"));
}

extern "C" {
SYSTOLE_EXPORT extern const systole_mca_component_t mca_impl_rma = component(Framework::kRma);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_impl_atomic = component(Framework::kAtomic);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_impl_channel =
    component(Framework::kChannel);
}

}  // namespace systole::engine
