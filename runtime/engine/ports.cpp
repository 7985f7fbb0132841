#include "ports.hpp"

#include <systole/shmem/types.h>

namespace systole::engine {

Ports::Ports(Adapter& started, std::string name)
    : network(started, std::move(name)),
      ports_{std::make_unique<Port>(network, 0, Purpose::kFirst)},
      has_addresses_(!first().worker().address().empty()),
      heartbeat_(network) {
  network.publish("address", first().worker().address());
  boot().fence();
  heartbeat_.start();
}

// A worker costs a connection to each peer that it uses, and saves only waiting for the lock.
Port& Ports::lend(long options) {
  // Without addresses, replies could not find their way to another worker.
  if (services->job->threads == 0 || (options & (SHMEM_CTX_PRIVATE | SHMEM_CTX_SERIALIZED)) == 0 ||
      !has_addresses_)
    return first();
  const std::scoped_lock guard(lending_mutex_);
  if (!idle_.empty()) {
    Port& port = *idle_.back();
    idle_.pop_back();
    return port;
  }
  const size_t number = all().size();
  if (cannot_add_ || number > std::min(network.traits.workers, kMostWorkers)) return first();
  ports_[number] =
      std::make_unique<Port>(network, static_cast<uint32_t>(number), Purpose::kContext);
  cannot_add_ = !ports_[number]->exists();
  if (cannot_add_) return first();
  // Release: others use the port once they see the count.
  count_.store(number + 1, std::memory_order_release);
  if (network.has_thread()) services->wake_now();
  return *ports_[number];
}

void Ports::take_back(Port& port) {
  const std::scoped_lock guard(lending_mutex_);
  if (&port != &first()) idle_.push_back(&port);
}

bool Ports::poll() const {
  bool moved = false;
  for (const auto& port : all().subspan(1))
    moved |= (port->has_work() || !network.has_thread()) && port->poll();
  return first().poll() || moved;
}

bool Ports::settle() const {
  bool settled = heartbeat_.is_settled();
  for (const auto& port : all()) {
    const std::scoped_lock guard(*port);
    settled = port->settle() && settled;
  }
  return settled;
}

bool Ports::attend() {
  heartbeat_.attend();
  bool moved = false;
  for (const auto& port : all()) moved |= network.has_thread() && port->attend();
  network.report_loss();
  return moved;
}

}  // namespace systole::engine
