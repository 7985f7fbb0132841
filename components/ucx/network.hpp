// What the rma, atomic and channel modules share while any of them is in use.
#pragma once

#include <systole/mca/rma.h>

#include <optional>

#include "heartbeat.hpp"
#include "mailbox.hpp"
#include "port.hpp"

namespace ucx {

class Network : Pinned {
 public:
  // Collective.
  explicit Network(std::shared_ptr<Library> library);
  ~Network();

  const Library& library() const { return *library_; }
  Port& first_port() const { return *ports_[0]; }
  std::string address_of(int pe);

  // A port for a context with these options: its own if that pays and one is left.
  Port& lend_port(long options);
  void take_back(Port& port);

  bool poll() const;
  bool settle() const;
  void wake() const { thread_.wake(); }
  void stop_threads();

  // The job will end, unless it is finalizing.
  void lose(int pe, ucs_status_t status);
  // Some PE is past the barrier of its last finalize, so connections close in good order.
  void expect_losses() { finalizing_ = true; }

  // Whether both the puts and the atomics to this PE come here.
  bool carries_all_to(int pe) const;
  bool has_native() const { return native_rma || native_atomics; }

 private:
  // Before the members that use it.
  std::shared_ptr<Library> library_;

 public:
  Memory memory;
  Mailbox mailbox;

  // Each module sets its own when it is enabled.
  const systole_mca_module_t* rma = nullptr;
  const systole_mca_module_t* atomic = nullptr;
  bool native_rma = false;
  bool native_atomics = false;

 private:
  struct Loss {
    int pe;
    ucs_status_t status;
    Clock::time_point reported_at;
  };

  void turn(Alarm& alarm);

  std::mutex directory_mutex_;
  std::mutex lending_mutex_;
  std::vector<Port*> idle_ports_;
  bool cannot_add_ports_ = false;

  std::mutex loss_mutex_;
  std::optional<Loss> loss_;
  std::atomic<bool> finalizing_ = false;

  Thread thread_;
  Heartbeat heartbeat_;
  // Ports stay until the end, so that they are read without a lock.
  std::array<std::unique_ptr<Port>, kMaxWorkers + 1> ports_;
  std::atomic<size_t> n_ports_ = 1;
};

}  // namespace ucx
