// A PE's ports, from the first module's enable to the last one's finalize.
#pragma once

#include "heartbeat.hpp"

namespace systole::engine {

class Ports : Pinned {
 public:
  // Collective.
  Ports(Adapter& started, std::string name);
  ~Ports() { network.expect_losses(); }

  Port& first() const { return *ports_[0]; }
  // A port for a context with these options: its own if that pays and one is left.
  Port& lend(long options);
  void take_back(Port& port);

  bool poll() const;
  bool settle() const;
  // The progress thread's duty.
  bool attend();

  Network network;

 private:
  // Acquire: pairs with `lend`.
  std::span<const std::unique_ptr<Port>> all() const {
    return {ports_.data(), count_.load(std::memory_order_acquire)};
  }

  std::mutex lending_mutex_;
  std::vector<Port*> idle_;
  bool cannot_add_ = false;
  // They stay until the end, so that they are read without a lock.
  std::array<std::unique_ptr<Port>, kMostWorkers + 1> ports_;
  std::atomic<size_t> count_ = 1;
  const bool has_addresses_;
  Heartbeat heartbeat_;
};

}  // namespace systole::engine
