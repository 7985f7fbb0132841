// A VDP and the ends of its channels. During the run only the VDP's worker touches them, unless the
// array is balanced: then any thread does, under the VDP's lock.
#pragma once

#include <systole/device.h>

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <systole/mca/support/spin_lock.hpp>

#include "runtime/dataflow/packet.hpp"

namespace systole::prt {

class Queue;
class Worker;
struct Vdp;
using Channel = prt_channel_s;

// The packets that have arrived at a slot.
class Input {
 public:
  explicit Input(Vdp& owner) : vdp(&owner) {}
  ~Input() {
    if (ring_ != first_ring_.data()) delete[] ring_;
  }
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;

  bool empty() const { return head_ == tail_; }

  const Packet* next() const { return ring_[head_ & mask_]; }
  // Whether it keeps its VDP from firing.
  bool is_lacking() const { return waits && empty(); }
  bool has_ended() const { return is_ending && empty(); }
  // Whether a packet here would help its VDP to fire.
  bool is_awaited() const { return on && empty() && !is_ending; }
  Packet* take() { return ring_[head_++ & mask_]; }
  void grow();
  bool has_room() const { return tail_ - head_ <= mask_; }
  void put(Packet* packet) { ring_[tail_++ & mask_] = packet; }

  Vdp* vdp;
  Channel* channel = nullptr;
  int32_t until_credit = 0;  // the cost to pop before the producer is told
  bool on = true;
  bool waits = false;       // it is on, and must hold a packet
  bool closed = false;      // its VDP has finished
  bool needs_care = false;  // its VDP has rules or a lock
  bool is_ending = false;   // no more packets will come
  bool is_queued = false;   // for its turn

 private:
  uint32_t head_ = 0;
  uint32_t tail_ = 0;
  uint32_t mask_ = 1;
  std::array<Packet*, 2> first_ring_{};
  Packet** ring_ = first_ring_.data();
};

struct Output {
  Input* near = nullptr;  // the other end, if the same host thread has it
  size_t max_size = 0;
  int64_t room = 0;  // below the high-water mark; the VDP is held back while there is none
  Channel* channel = nullptr;
};

// Of a VDP that is uncounted or fires on any input. Its `function` is then fire_by_rules.
struct Rules {
  prt_vdp_function_t function = nullptr;
  prt_vdp_function_t end_function = nullptr;
  bool is_uncounted = false;
  bool fires_on_any = false;
  bool is_starved = false;       // an obstacle: no input has a turn
  bool has_switched_on = false;  // an input, in this firing
  uint32_t closed_outputs = 0;
  Input* chosen = nullptr;
  std::unique_ptr<std::deque<Input*>> turns;
};

// What a firing on the host does not touch. It fills a cache line, so that the rest starts on one.
struct VdpDetails {
  int color = 0;
  int place = -1;  // its worker's number in this process, once it is in an array
  bool finished = false;
  uint8_t stream_backlog = 0;  // firings whose work its stream has yet to do
  int priority = 0;
  std::unique_ptr<std::string> name;
  systole_stream_t own_stream = nullptr;
  std::unique_ptr<Rules> rules;
  std::array<char, kLine / 2 - sizeof rules> unused{};
};

// Its outputs, inputs and local store follow it in memory.
struct Vdp : VdpDetails, prt_vdp_t {
  enum class Release : uint8_t { kAtOnce, kAfterStream, kOfRetiredArray };

  static Vdp* create(size_t local_store_size, size_t n_inputs, size_t n_outputs);
  static void destroy(Vdp* vdp);

  std::span<Output> outputs() { return {reinterpret_cast<Output*>(this + 1), n_outputs}; }
  std::span<Input> inputs() {
    return {reinterpret_cast<Input*>(outputs().data() + n_outputs), n_inputs};
  }
  // Calls visit(Output&) for each channel of each output.
  void each_output(const auto& visit);
  bool is_uncounted() const { return rules && rules->is_uncounted; }
  bool lacks_input() {
    return (rules && rules->is_starved) || std::ranges::any_of(inputs(), &Input::is_lacking);
  }
  // Never hold two.
  [[nodiscard]] std::unique_lock<support::SpinLock> guard() {
    return is_shared ? std::unique_lock(lock) : std::unique_lock<support::SpinLock>();
  }
  // Such as `VDP (1,2) "panel"`.
  std::string text() const;

  prt_vdp_function_t function = nullptr;
  Worker* worker = nullptr;  // from the start of the run; if it is shared, the last to fire it
  // What keeps it from the ready queue: each input that is on and empty, each full output, and one
  // for being there already, or firing, or finished.
  int32_t obstacles = 1;
  uint32_t n_inputs = 0;
  uint32_t n_outputs = 0;
  Release release = Release::kAtOnce;  // how its packets are released
  bool is_shared = false;              // any thread may fire it
  support::SpinLock lock;
};

}  // namespace systole::prt

// What prt_channel_t points at: one end's description, and its way to the other end.
struct prt_channel_s {
  static constexpr int kHere = -1;

  prt_channel_s(size_t max_size, int* src_tuple, int src_slot, int* dst_tuple, int dst_slot);
  ~prt_channel_s();
  prt_channel_s(const prt_channel_s&) = delete;
  prt_channel_s& operator=(const prt_channel_s&) = delete;

  // Such as "the channel from (1) output 0 to (2) input 1".
  std::string text() const;

  void* far_port = nullptr;              // an Input or an Output, in the memory of its process
  systole::prt::Queue* queue = nullptr;  // to another worker of this process
  int far_rank = kHere;
  bool is_input = false;
  bool starts_on = true;
  bool warned = false;
  bool listed = false;  // among its worker's outputs that have been full
  // Of a sending end.
  bool is_closed = false;
  bool carries_end = false;  // its consumer is uncounted
  bool stays_local = false;
  bool shares_copy = false;  // a later channel of its output leads to the same other process
  std::unique_ptr<systole::prt::Output> next;  // of the same output
  systole::prt::Vdp* vdp = nullptr;
  systole_stream_t stream = nullptr;  // of a device VDP's end, from its first copy

  size_t max_size;
  int* src_tuple;
  int* dst_tuple;
  int src_slot;
  int dst_slot;
  // Of an output that has been full: the room granted beyond the mark, and what its packets weigh.
  int64_t granted = 0;
  float bytes_per_cost = 1;
  size_t unread = 0;
  uint64_t traced = 0;  // packets that have an arrow in base_trace
};

namespace systole::prt {

// Calls visit(Output&) for each channel of an output.
void each_branch(Output& first, const auto& visit) {
  for (Output* output = &first; output != nullptr && output->channel != nullptr;
       output = output->channel->next.get())
    visit(*output);
}

void Vdp::each_output(const auto& visit) {
  for (Output& first : outputs()) each_branch(first, visit);
}

std::string channel_text(const int* src_tuple, int src_slot, const int* dst_tuple, int dst_slot);

[[noreturn, gnu::cold]] void no_vdp(const char* function);
[[noreturn, gnu::cold]] void bad_packet(const char* function, const Vdp& vdp, bool is_null);
[[noreturn, gnu::cold]] void no_such_slot(const char* function, const Vdp& vdp, bool input,
                                          int slot);

[[gnu::always_inline]] inline Vdp& vdp_of(const char* function, prt_vdp_t* vdp) {
  if (vdp == nullptr) no_vdp(function);
  return *static_cast<Vdp*>(vdp);
}

}  // namespace systole::prt
