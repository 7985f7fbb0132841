// What the workers of one run share: the array, the way to other processes, and whether all rest.
#pragma once

#include "framework/device/devices.hpp"
#include "runtime/dataflow/array.hpp"
#include "runtime/dataflow/transport.hpp"

namespace systole::prt {

class RunState {
 public:
  PacketCache new_cache();
  // Whether anything comes from outside the workers: from other processes, or from devices.
  bool has_pump() const { return has_pump_; }
  // Moves that on. Any thread does, one at a time, so that an idle worker needs no other's help.
  void pump();
  void try_pump();
  bool flush_if_due();
  void send_packet(const Channel& channel, Packet* packet);
  // To each other process that an output leads to, once.
  void send_packet(Output& first, Packet* packet);
  void send_credit(const Channel& channel, int32_t amount);
  void cancel(const Vdp& vdp, const char* reason);
  bool is_stopped() const { return stopped_; }

  // `balance` is the messages that it has sent, less those received, since it last rested.
  void worker_rests(int64_t balance);
  void worker_wakes() { activity_.fetch_add(kAwake); }
  // Relaxed: a hint.
  bool any_rests() const {
    return activity_.load(std::memory_order_relaxed) < kAwake * array.workers() - kAwake / 2;
  }

  Array& array;
  const Group group;
  const int pe;
  const Watching watching;
  Devices& devices;
  int64_t relief_limit = 0;  // the largest that a channel may become at this kRelieve, in bytes
  bool crowded = false;      // there are more threads than CPUs
  Depot depot;
  std::unique_ptr<Transport> transport;  // if there are other processes

 protected:
  // activity_ is this for each worker that is awake, plus the messages that no worker has taken.
  // A worker settles its messages only when it rests, so zero means that the process is at rest.
  static constexpr int64_t kAwake = int64_t{1} << 44U;

  RunState(Array& array, Team& team, const Progress& progress, const Trace& trace,
           Devices& devices);
  ~RunState() = default;

  // These two need pump_mutex_.
  virtual void stop() = 0;
  bool pump_locked(bool flush_now);

  const Progress& progress_;
  const bool has_pump_;
  std::atomic<bool> stopped_ = false;

  alignas(2 *
          kLine) std::mutex pump_mutex_;  // for the transport, the components, and giving orders
  alignas(2 * kLine) std::atomic<int64_t> activity_;
  Bell bell_;
};

}  // namespace systole::prt
