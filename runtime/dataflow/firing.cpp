// What a VDP calls while it fires.
#include "framework/diag/messages.hpp"
#include "runtime/dataflow/offload.hpp"
#include "runtime/dataflow/rules.hpp"

using namespace systole;
using namespace systole::prt;

namespace {

Worker& worker_of(const char* function, const Vdp& vdp) {
  if (vdp.worker == nullptr || vdp.worker->firing() != &vdp) [[unlikely]] {
    fail(function, vdp.text(), " is not firing; only a VDP's own function may make this call");
  }
  return *vdp.worker;
}

[[gnu::always_inline]] inline Input& input_of(const char* function, prt_vdp_t* handle, int slot) {
  Vdp& vdp = vdp_of(function, handle);
  if (static_cast<uint32_t>(slot) >= vdp.n_inputs) [[unlikely]]
    no_such_slot(function, vdp, true, slot);
  return vdp.inputs()[static_cast<uint32_t>(slot)];
}

[[gnu::always_inline]] inline Packet* packet_of(const char* function, const Vdp& vdp,
                                                prt_packet_t* handle) {
  auto* packet = static_cast<Packet*>(handle);
  if (packet == nullptr || packet->is_free()) [[unlikely]]
    bad_packet(function, vdp, packet == nullptr);
  return packet;
}

[[gnu::always_inline]] inline Output& output_of(const char* function, Vdp& vdp, int slot) {
  if (static_cast<uint32_t>(slot) >= vdp.n_outputs) [[unlikely]]
    no_such_slot(function, vdp, false, slot);
  return vdp.outputs()[static_cast<uint32_t>(slot)];
}

[[gnu::noinline]] void push_slowly(const char* function, Vdp& vdp, Output& first, Packet* packet,
                                   bool gives = false) {
  Worker& worker = worker_of(function, vdp);
  auto guard = vdp.guard();
  each_branch(first, [&](Output& output) {
    const Channel& channel = *output.channel;
    if (channel.is_closed)
      fail(function, vdp.text(), " output ", channel.src_slot, " has been closed");
    if (packet->size > output.max_size) {
      fail(function, vdp.text(), " output ", channel.src_slot, ": a packet of ", packet->size,
           " bytes is too large for ", channel.text(), ", whose max_size is ", output.max_size);
    }
    worker.charge(output, *packet);
  });
  guard = {};
  if (worker.offload) {
    each_branch(first, [&](Output& output) { worker.offload->push(*output.channel, packet); });
    if (gives) offload_of(worker).release(packet);
  } else {
    worker.forward(first, packet, gives);
    worker.publish();
  }
}

[[gnu::noinline]] void release_slowly(const Vdp& vdp, Packet* packet) {
  if (vdp.release == Vdp::Release::kAfterStream) return offload_of(*vdp.worker).release(packet);
  vdp.worker->packets.release(packet);
  Array& array = vdp.worker->run.array;
  if (--array.outstanding == 0) prt_vsa_delete(&array);
}

bool holds(Input& input, bool (Input::*condition)() const) {
  const auto guard = input.vdp->guard();
  return (input.*condition)();
}

// A firing that waits for a packet by asking again and again must get to see it.
bool is_still_empty(Input& input) {
  if (!holds(input, &Input::empty)) return false;
  Worker* worker = input.vdp->worker;
  if (worker == nullptr || worker->firing() != input.vdp) return true;
  worker->collect();
  return holds(input, &Input::empty);
}

void refill(const char* function, Input& input, int slot) {
  worker_of(function, *input.vdp);
  if (!is_still_empty(input)) return;
  const auto& rules = input.vdp->rules;
  fail(function, input.vdp->text(), " input ", slot, " is empty, so there is nothing to pop from ",
       input.channel->text(),
       holds(input, &Input::has_ended)
           ? "; its stream has ended, so ask prt_vdp_channel_ended first"
       : !input.on                    ? "; the input is off, so ask prt_vdp_channel_empty first"
       : rules && rules->fires_on_any ? "; a firing can count on only prt_vdp_ready_input"
                                      : "; a firing can count on only one packet in each input");
}

[[gnu::always_inline]] inline Packet* take(Vdp& vdp, Input& input) {
  Packet* packet = input.take();
  vdp.obstacles += input.is_lacking() ? 1 : 0;
  return packet;
}

[[gnu::noinline]] Packet* pop_slowly(const char* function, Input& input, int slot) {
  Vdp& vdp = *input.vdp;
  auto guard = vdp.guard();
  if (input.empty()) {
    guard = {};
    refill(function, input, slot);
    guard = vdp.guard();
  }
  Packet* packet = take(vdp, input);
  const int32_t due = vdp.worker->spend(input, *packet);
  guard = {};
  if (due != 0) vdp.worker->return_credit(input, due);
  vdp.worker->publish();
  return packet;
}

void switch_input(const char* function, Input& input, bool on) {
  Vdp& vdp = *input.vdp;
  if (input.on == on) return;
  const auto guard = vdp.guard();
  input.on = on;
  if (vdp.worker == nullptr) return;
  worker_of(function, vdp);
  vdp.obstacles -= input.is_lacking() ? 1 : 0;
  input.waits = on && !input.is_ending && !(vdp.rules && vdp.rules->fires_on_any);
  vdp.obstacles += input.is_lacking() ? 1 : 0;
  if (!vdp.rules || !on) return;
  vdp.rules->has_switched_on = true;
  if (!input.empty()) note_packet(input);
}

Input* input_at(const char* function, prt_channel_t* channel) {
  if (channel == nullptr) fail(function, "the channel is NULL");
  return channel->is_input ? &input_of(function, channel->vdp, channel->dst_slot) : nullptr;
}

void switch_channel(const char* function, prt_channel_t* channel, bool on) {
  if (Input* input = input_at(function, channel)) switch_input(function, *input, on);
  channel->starts_on = on;
}

}  // namespace

prt_packet_t* prt_vdp_packet_new(prt_vdp_t* vdp, size_t size, void* data) {
  Vdp& self = vdp_of(__func__, vdp);
  Worker& worker = worker_of(__func__, self);
  if (worker.offload) return offload_of(worker).new_packet(__func__, self, size, data);
  Packet* packet =
      data != nullptr ? worker.packets.wrap(data, size) : worker.packets.allocate(size);
  if (packet == nullptr) fail(__func__, self.text(), ": out of memory for ", size, " bytes");
  return packet;
}

prt_packet_t* prt_vdp_packet_new_host_to_device(prt_vdp_t* vdp, size_t size, void* data) {
  Vdp& self = vdp_of(__func__, vdp);
  const Worker& worker = worker_of(__func__, self);
  if (!worker.offload) fail(__func__, self.text(), " is mapped to a thread, not to a device");
  if (data == nullptr && size != 0) fail(__func__, self.text(), ": the data is NULL");
  return offload_of(worker).upload(__func__, self, size, data);
}

prt_packet_t* prt_vdp_object_new(prt_vdp_t* vdp, const prt_object_type_t* type, void* object) {
  const Vdp& self = vdp_of(__func__, vdp);
  Worker& worker = worker_of(__func__, self);
  if (worker.offload) fail(__func__, self.text(), " is mapped to a device, which takes no objects");
  if (type == nullptr || type->move == nullptr || type->destroy == nullptr ||
      type->encode == nullptr)
    fail(__func__, self.text(), ": the type, or one of its functions, is NULL");
  Packet* packet = worker.packets.hold(*type, object);
  if (packet == nullptr) fail(__func__, self.text(), ": out of memory for ", type->size, " bytes");
  return packet;
}

const prt_object_type_t* prt_packet_type(const prt_packet_t* packet) {
  if (packet == nullptr) fail(__func__, "the packet is NULL");
  const auto& own = *static_cast<const Packet*>(packet);
  return own.owns == Packet::Owns::kObject ? own.type : nullptr;
}

int prt_packet_is_unique(const prt_packet_t* packet) {
  if (packet == nullptr) fail(__func__, "the packet is NULL");
  // Acquire: the other holders have finished reading.
  return static_cast<const Packet*>(packet)->refs.load(std::memory_order_acquire) == 1 ? 1 : 0;
}

void prt_vdp_packet_release(prt_vdp_t* vdp, prt_packet_t* packet) {
  Vdp& self = vdp_of(__func__, vdp);
  Packet* own = packet_of(__func__, self, packet);
  if (self.release != Vdp::Release::kAtOnce) [[unlikely]]
    return release_slowly(self, own);
  self.worker->packets.release(own);
}

void prt_vdp_channel_push(prt_vdp_t* vdp, int slot, prt_packet_t* packet) {
  Vdp& self = vdp_of(__func__, vdp);
  Output& output = output_of(__func__, self, slot);
  Packet* own = packet_of(__func__, self, packet);
  // All that is rare is left to one call, so that this one needs no frame.
  Input* input = output.near;
  if (input == nullptr || own->size > output.max_size || own->shared || output.room <= own->cost ||
      input->closed || !input->has_room()) [[unlikely]]
    return push_slowly(__func__, self, output, own);
  output.room -= own->cost;
  own->retain_alone();
  self.worker->accept(*input, own);
}

void prt_vdp_channel_give(prt_vdp_t* vdp, int slot, prt_packet_t* packet) {
  Vdp& self = vdp_of(__func__, vdp);
  push_slowly(__func__, self, output_of(__func__, self, slot), packet_of(__func__, self, packet),
              true);
}

void prt_vdp_channel_close(prt_vdp_t* vdp, int slot) {
  Vdp& self = vdp_of(__func__, vdp);
  Worker& worker = worker_of(__func__, self);
  worker.close(output_of(__func__, self, slot));
  worker.publish();
}

int prt_vdp_channel_ended(prt_vdp_t* vdp, int slot) {
  return holds(input_of(__func__, vdp, slot), &Input::has_ended) ? 1 : 0;
}

prt_packet_t* prt_vdp_channel_pop(prt_vdp_t* vdp, int slot) {
  Input& input = input_of(__func__, vdp, slot);
  if (static_cast<Vdp*>(vdp)->is_shared || input.empty() ||
      input.until_credit <= input.next()->cost) [[unlikely]]
    return pop_slowly(__func__, input, slot);
  Packet* packet = take(*static_cast<Vdp*>(vdp), input);
  input.until_credit -= packet->cost;
  return packet;
}

void prt_vdp_channel_on(prt_vdp_t* vdp, int slot) {
  switch_input(__func__, input_of(__func__, vdp, slot), true);
}

void prt_vdp_channel_off(prt_vdp_t* vdp, int slot) {
  switch_input(__func__, input_of(__func__, vdp, slot), false);
}

int prt_vdp_channel_empty(prt_vdp_t* vdp, int slot) {
  Input& input = input_of(__func__, vdp, slot);
  return is_still_empty(input) ? 1 : 0;
}

void prt_channel_on(prt_channel_t* channel) { switch_channel(__func__, channel, true); }

void prt_channel_off(prt_channel_t* channel) { switch_channel(__func__, channel, false); }

int prt_channel_empty(prt_channel_t* channel) {
  Input* input = input_at(__func__, channel);
  return input == nullptr || is_still_empty(*input) ? 1 : 0;
}

void prt_vdp_priority_set(prt_vdp_t* vdp, int priority) {
  Vdp& self = vdp_of(__func__, vdp);
  if (self.worker != nullptr) worker_of(__func__, self).use_priorities();
  self.priority = priority;
}

int prt_vdp_cancelled(prt_vdp_t* vdp) {
  const Worker* worker = vdp_of(__func__, vdp).worker;
  return worker != nullptr && worker->run.is_stopped() ? 1 : 0;
}

void prt_vdp_cancel(prt_vdp_t* vdp, const char* reason) {
  const Vdp& self = vdp_of(__func__, vdp);
  worker_of(__func__, self).run.cancel(self, reason != nullptr ? reason : "no reason given");
}
