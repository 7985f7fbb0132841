#include "module.hpp"

#include <unistd.h>

#include <utility>

const void* mca_impl_settings = nullptr;

namespace ucx {
namespace {

int members = 0;
pid_t owner = 0;

// A PE that exits with an error does not finalize, and UCX's destructors, which run after this
// one, would crash the threads and so hide its status. A forked child has no threads to stop.
[[gnu::destructor]] void at_exit() {
  if (network == nullptr || getpid() != owner) return;
  services->before_unload();
  if (network != nullptr) network->stop_threads();
}

}  // namespace

const char* Member::init(const systole_mca_services_t* given, int slot) {
  services = given;
  slot_ = slot;
  return nullptr;
}

bool Member::offer(const char** reason) {
  try {
    library_ = Library::share();
    return true;
  } catch (const std::exception& error) {
    *reason =
        lasting(cat("UCX cannot start (", error.what(), "); see UCX_TLS and UCX_NET_DEVICES"));
    return false;
  }
}

void Member::join() {
  joined_ = true;
  polls_ = members++ == 0;
  if (!polls_) return;
  owner = getpid();
  port_slot = slot_;
  network = new Network(library_);
}

void Member::finalize() {
  if (std::exchange(joined_, false) && --members == 0) delete std::exchange(network, nullptr);
  library_.reset();
}

int create_context(systole_mca_ctx_t* ctx) {
  void*& port = ctx->state[port_slot];
  if (port == nullptr) port = &network->lend_port(ctx->options);
  return 0;
}

void destroy_context(systole_mca_ctx_t* ctx) {
  if (void* port = std::exchange(ctx->state[port_slot], nullptr)) {
    network->take_back(*static_cast<Port*>(port));
  }
}

// A PE's operations on itself are the CPU's stores. Release orders them, and quiet also keeps
// later loads behind them, which takes the full fence.
void fence(systole_mca_ctx_t* ctx) {
  std::atomic_thread_fence(std::memory_order_release);
  Port& port = port_of(ctx);
  const std::scoped_lock guard(port);
  port.fence();
}

void quiet(systole_mca_ctx_t* ctx, int pe) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  Port& port = port_of(ctx);
  const std::scoped_lock guard(port);
  port.quiet(pe);
}

}  // namespace ucx
