// One run of an array in this process: its workers, and the calling thread that looks after them.
#pragma once

#include <latch>
#include <thread>

#include "runtime/dataflow/array.hpp"
#include "runtime/dataflow/termination.hpp"
#include "runtime/dataflow/transport.hpp"
#include "runtime/dataflow/worker.hpp"
#include "runtime/handles/dependents.hpp"

namespace systole {
class Devices;
class Runtime;
}  // namespace systole

namespace systole::prt {

class Run final : Dependent {
 public:
  Run(Array& array, Runtime& runtime, Team& team);
  ~Run();

  // Collective. Returns the seconds that it took.
  double execute();

  // ---- For workers ----

  PacketCache new_cache();
  // Whether anything comes from outside the workers: from other processes, or from devices.
  bool has_pump() const { return has_pump_; }
  // Moves that on. Any thread does, one at a time, so that an idle worker needs no other's help.
  void pump();
  void try_pump();
  bool flush_if_due();
  void send_packet(const Channel& channel, Packet* packet);
  void send_credit(const Channel& channel, int32_t amount);
  void cancel(const Vdp& vdp, const char* reason);
  bool is_stopped() const { return stopped_; }

  // `balance` is the messages that it has sent, less those received, since it last rested.
  void worker_rests(int64_t balance);
  void worker_wakes() { activity_.fetch_add(kAwake); }

  Array& array;
  const Group group;
  const int pe;
  const Watching watching;
  Devices& devices;
  int64_t relief_limit = 0;  // the largest that a channel may become at this kRelieve, in bytes
  bool crowded = false;      // there are more threads than CPUs
  Depot depot;
  std::vector<std::unique_ptr<Worker>> workers;
  std::unique_ptr<Transport> transport;  // if there are other processes

 private:
  // activity_ is this for each worker that is awake, plus the messages that no worker has taken.
  // A worker settles its messages only when it rests, so zero means that the process is at rest.
  static constexpr int64_t kAwake = int64_t{1} << 44U;

  void detach() override;
  void check_agreement() const;
  void start_workers();
  void serve(Worker& worker, const std::vector<unsigned>& cpus);
  TerminationDetector::Counts coordinate();
  bool pump_locked(bool flush_now);
  bool detect_termination(std::optional<TerminationDetector::Counts>& verdict);
  void relieve();
  void order_all(Worker::Order order);
  void stop();
  bool workers_have_fired();
  void end_workers();
  void agree_on_cancellation();

  Runtime& runtime_;
  const bool has_pump_;
  std::vector<std::thread> threads_;
  std::latch warmed_;
  std::latch gate_{1};
  TerminationDetector termination_{group};
  uint64_t rounds_seen_ = 0;
  std::atomic<bool> stopped_ = false;
  bool holds_blocks_ = false;  // packets may have device or pinned memory of the runtime

  alignas(2 *
          kLine) std::mutex pump_mutex_;  // for the transport, the components, and giving orders
  alignas(2 * kLine) std::atomic<int64_t> activity_;
  Bell bell_;
};

}  // namespace systole::prt
