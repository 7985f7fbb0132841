// A thread that fires its own VDPs: a host thread, or the one that feeds a device.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "runtime/dataflow/ranking.hpp"
#include "runtime/dataflow/run_state.hpp"

namespace systole::prt {

// What a device's worker leaves to its Offload.
class DeviceSide {
 public:
  virtual ~DeviceSide() = default;

  virtual void open(std::span<Vdp* const> vdps) const = 0;
  virtual void close(std::span<Vdp* const> vdps) = 0;
  virtual void fire(Vdp& vdp) = 0;
  // The packet goes on after the work that the VDP has given its stream.
  virtual void push(Channel& channel, Packet* packet) = 0;
  // From the host or another device. While this device has no room for it, it waits where it is.
  virtual void arrive(Input& input, Packet* packet) = 0;
  virtual void admit_waiting() = 0;
  // Takes the steps further whose stream work is complete. Whether there were any.
  virtual bool complete() = 0;
};

class Worker {
 public:
  enum Order : unsigned {
    kRelieve = 1,  // nothing else in the job can fire: let full channels grow
    kStop = 2,     // fire no more
    kQuit = 4,
    kLook = 8  // stream work is complete
  };

  Worker(RunState& run, int number);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // ---- Before its thread starts ----

  void adopt(Vdp& vdp);
  Queue& add_queue() { return queues_.emplace_back(bell_); }

  // ---- On its thread ----

  void prepare(std::span<const std::unique_ptr<Worker>> workers);
  // Returns after kQuit.
  void work();

  // A packet has reached its input, in the memory that its VDP uses.
  [[gnu::always_inline]] void deliver(Input& input, Packet* packet) {
    if (input.needs_care || input.closed) [[unlikely]]
      return deliver_slowly(input, packet);
    if (!input.has_room()) [[unlikely]]
      input.grow();
    accept(input, packet);
  }
  // The same for an input that is open and has room.
  [[gnu::always_inline]] void accept(Input& input, Packet* packet) {
    const bool was_obstacle = input.is_lacking();
    input.put(packet);
    if (was_obstacle) clear_obstacle(*input.vdp);
  }
  [[gnu::always_inline]] void clear_obstacle(Vdp& vdp) {
    if (--vdp.obstacles != 0) return;
    vdp.obstacles = 1;
    ready_[ready_tail_++ & ready_mask_] = &vdp;
  }

  // Flow control: a push takes room from its output, and pops give it back in batches.
  [[gnu::always_inline]] void charge(Output& output, const Packet& packet) {
    const int64_t before = output.room;
    output.room = before - packet.cost;
    if (output.room <= 0 && before > 0) [[unlikely]]
      hold(output, packet);
  }
  // Returns the credit that is due, if any. The caller holds the guard of the input's VDP.
  int32_t spend(Input& input, const Packet& packet) const {
    input.until_credit -= packet.cost;
    if (input.until_credit > 0) return 0;
    return high_water_ / 2 - std::exchange(input.until_credit, high_water_ / 2);
  }
  void return_credit(Input& input, int32_t amount);

  // Sends a packet to the channel's other end, wherever that is. The caller keeps its reference,
  // unless it `gives` it.
  void forward(Channel& channel, Packet* packet, bool gives = false);
  // The same for all the channels of a host VDP's output.
  void forward(Output& first, Packet* packet, bool gives);
  void close(Output& first);
  void use_priorities() { wants_ranking_ = true; }
  // Lets other threads see the VDPs that this one has made ready.
  void publish() {
    if (is_ranked_ && ready_head_ != ready_tail_) rank_ready();
  }
  // Takes in what other threads have sent. Whether there was any.
  bool collect();
  // Work that will come back as a message has begun, or come back.
  void count_sent() { ++balance_; }
  void count_received() { --balance_; }

  // ---- From other threads ----

  // Whether the order was not already waiting.
  bool order(Order order);
  // Only while the whole process is at rest.
  int64_t unfinished() const { return unfinished_; }
  // The bytes in the smallest channel that could grow to let a VDP fire; INT64_MAX if there is
  // none.
  int64_t least_growth() const;
  // At any time. Relaxed: they are only for display, and for noticing that time passes usefully.
  const Vdp* firing() const { return firing_.load(std::memory_order_relaxed); }
  uint64_t rounds() const { return rounds_.load(std::memory_order_relaxed); }

  RunState& run;
  const int number;
  PacketCache packets;
  Recorder recorder;
  std::unique_ptr<DeviceSide> offload;  // of a device's worker

 private:
  template <bool kPlain>
  void fire_round();

  bool fire_ranked(bool is_plain);
  Vdp* take_ranked();
  bool can_steal_from(const Worker& other) const;
  void rank_ready();
  bool after_firing();
  void end_round(size_t firings);

  void fire_watched(Vdp& vdp);
  void finish(Vdp& vdp);
  void deliver_slowly(Input& input, Packet* packet);
  void send_far(Output& first, Packet* packet);
  void discard(Input& input, Packet* packet);
  void hold(Output& output, const Packet& packet);
  int64_t growth(const Output& output) const;
  void relieve();
  void credit(Output& output, int64_t amount);
  void receive(const Message& message);
  void obey();
  bool has_mail() const;
  void wait_for_work();

  const int32_t high_water_;
  const bool aggressive_;
  const bool balances_;
  std::span<const std::unique_ptr<Worker>> workers_;
  std::vector<Vdp*> vdps_;
  std::vector<Vdp*> spent_;  // with no firing from the start
  std::deque<Queue> queues_;
  std::vector<Output*> full_;  // and some that are no longer

  // Each VDP is in it at most once, so it cannot overflow.
  std::vector<Vdp*> ready_;
  size_t ready_mask_ = 0;
  size_t ready_head_ = 0;
  size_t ready_tail_ = 0;
  // Then VDPs go on from there to the ranking of the worker to which they are mapped, and count as
  // messages until they are taken.
  bool is_ranked_ = false;
  bool wants_ranking_ = false;

  int64_t unfinished_ = 0;  // its own VDPs, less those that it has finished
  int64_t balance_ = 0;     // messages sent less those received, since it last rested
  int until_pump_ = 0;
  bool unflushed_ = false;  // it has left something for other processes in the transport
  bool stopped_ = false;
  bool quit_ = false;
  std::atomic<const Vdp*> firing_ = nullptr;
  std::atomic<uint64_t> rounds_ = 0;

  alignas(2 * kLine) std::atomic<unsigned> orders_ = 0;
  Bell bell_;
  Ranking ranking_;
};

using Workers = std::vector<std::unique_ptr<Worker>>;

}  // namespace systole::prt
