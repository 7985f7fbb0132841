#include "network.hpp"

#include <systole/shmem/types.h>

#include <systole/mca/support/limits.hpp>
#include "directory.hpp"

namespace ucx {
namespace {

constexpr const char* kAddressKey = "ucx.address";

// A peer that died has a launcher that knows its signal or status, and that should speak first.
Clock::duration grace() {
  constexpr std::chrono::milliseconds kLongest{2000};
  const std::chrono::milliseconds timeout = std::chrono::seconds(services->job->peer_timeout);
  return timeout.count() == 0 ? kLongest : std::min(kLongest, timeout / 2);
}

}  // namespace

Network::Network(std::shared_ptr<Library> library)
    : library_(std::move(library)), memory(*library_), heartbeat_(*library_) {
  ports_[0] = std::make_unique<Port>(*this, 0);
  publish(kAddressKey, first_port().worker().address());
  boot().fence();
  heartbeat_.start();
  thread_.start("systole-ucx", [this](Alarm& alarm) { turn(alarm); });
}

Network::~Network() { stop_threads(); }

void Network::stop_threads() {
  heartbeat_.stop();
  thread_.stop();
}

std::string Network::address_of(int pe) {
  const std::scoped_lock guard(directory_mutex_);
  return look_up(pe, kAddressKey);
}

// A worker costs a connection to each peer that it uses, and saves only waiting for the lock.
Port& Network::lend_port(long options) {
  if (services->job->threads == 0 || (options & (SHMEM_CTX_PRIVATE | SHMEM_CTX_SERIALIZED)) == 0) {
    return first_port();
  }
  const std::scoped_lock guard(lending_mutex_);
  if (!idle_ports_.empty()) {
    Port& port = *idle_ports_.back();
    idle_ports_.pop_back();
    return port;
  }
  const size_t number = n_ports_.load(std::memory_order_relaxed);  // it changes under this mutex
  if (cannot_add_ports_ || number > static_cast<size_t>(settings().workers)) return first_port();
  if (!make_room({.who = "a worker", .descriptors = 48, .address_space_mib = 64}).empty())
    return first_port();
  try {
    ports_[number] = std::make_unique<Port>(*this, static_cast<uint16_t>(number));
  } catch (const std::runtime_error&) {  // such as a full /dev/shm, which UCX has reported
    cannot_add_ports_ = true;
    return first_port();
  }
  // Release: others use the port once they see the count.
  n_ports_.store(number + 1, std::memory_order_release);
  wake();
  return *ports_[number];
}

void Network::take_back(Port& port) {
  if (&port == &first_port()) return;
  const std::scoped_lock guard(lending_mutex_);
  idle_ports_.push_back(&port);
}

bool Network::poll() const {
  bool moved = false;
  // Acquire: pairs with lend_port.
  for (size_t i = n_ports_.load(std::memory_order_acquire); i-- > 1;) {
    if (ports_[i]->has_work()) moved |= ports_[i]->poll();
  }
  return first_port().poll() || moved;
}

bool Network::settle() const {
  bool settled = true;
  // Acquire: pairs with lend_port.
  for (size_t i = n_ports_.load(std::memory_order_acquire); i-- > 0;) {
    const std::scoped_lock guard(*ports_[i]);
    settled = ports_[i]->settle() && settled;
  }
  return settled;
}

void Network::turn(Alarm& alarm) {
  // Acquire: pairs with lend_port.
  for (size_t i = n_ports_.load(std::memory_order_acquire); i-- > 0;) ports_[i]->attend(alarm);

  const std::scoped_lock guard(loss_mutex_);
  if (!loss_ || finalizing_) return;
  if (Clock::now() >= loss_->reported_at) {
    fatal("lost the connection to PE ", loss_->pe, ": ", ucs_status_string(loss_->status));
  }
  alarm.at(loss_->reported_at);
}

void Network::lose(int pe, ucs_status_t status) {
  const std::scoped_lock guard(loss_mutex_);
  if (loss_) return;
  loss_ = {pe, status, Clock::now() + grace()};
  wake();
}

bool Network::carries_all_to(int pe) const {
  // A merged table has the head of its highest module.
  const auto leads = [&](const systole_mca_module_t* ours, const char* framework) {
    const auto* table = static_cast<const systole_mca_module_t*>(services->table(framework, pe));
    return ours != nullptr && table != nullptr && table->enable == ours->enable;
  };
  return pe != my_pe() && leads(rma, "rma") && leads(atomic, "atomic");
}

}  // namespace ucx
