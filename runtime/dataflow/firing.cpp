// What a VDP calls while it fires.
#include "framework/diag/messages.hpp"
#include "runtime/dataflow/offload.hpp"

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

[[gnu::noinline]] void push_slowly(const char* function, Vdp& vdp, int slot, Packet* packet) {
  Worker& worker = worker_of(function, vdp);
  Output& output = vdp.outputs()[static_cast<size_t>(slot)];
  if (packet->size > output.max_size) {
    fail(function, vdp.text(), " output ", slot, ": a packet of ", packet->size,
         " bytes is too large for ", output.channel->text(), ", whose max_size is ",
         output.max_size);
  }
  worker.charge(output, *packet);
  if (worker.offload) {
    offload_of(worker).push(*output.channel, packet);
  } else {
    worker.forward(*output.channel, packet);
  }
}

[[gnu::noinline]] void release_slowly(const Vdp& vdp, Packet* packet) {
  if (vdp.release == Vdp::Release::kAfterStream) return offload_of(*vdp.worker).release(packet);
  vdp.worker->packets.release(packet);
  Array& array = vdp.worker->run.array;
  if (--array.outstanding == 0) prt_vsa_delete(&array);
}

// A firing that waits for a packet by asking again and again must get to see it.
[[gnu::noinline]] bool is_still_empty(Input& input) {
  Worker* worker = input.vdp->worker;
  if (worker == nullptr || worker->firing() != input.vdp) return true;
  worker->collect();
  return input.empty();
}

void refill(const char* function, Input& input, int slot) {
  worker_of(function, *input.vdp);
  if (!is_still_empty(input)) return;
  fail(function, input.vdp->text(), " input ", slot, " is empty, so there is nothing to pop from ",
       input.channel->text(),
       input.on ? "; a firing can count on only one packet in each input"
                : "; the input is off, so ask prt_vdp_channel_empty first");
}

[[gnu::always_inline]] inline Packet* take(Vdp& vdp, Input& input) {
  Packet* packet = input.take();
  vdp.obstacles += input.is_lacking() ? 1 : 0;
  return packet;
}

[[gnu::noinline]] Packet* pop_slowly(const char* function, Input& input, int slot) {
  if (input.empty()) refill(function, input, slot);
  Packet* packet = take(*input.vdp, input);
  input.vdp->worker->refund(input, *packet);
  return packet;
}

void switch_input(const char* function, Input& input, bool on) {
  Vdp& vdp = *input.vdp;
  if (input.on == on) return;
  if (vdp.worker != nullptr) {
    worker_of(function, vdp);
    if (input.empty()) vdp.obstacles += on ? 1 : -1;
  }
  input.on = on;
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

void prt_vdp_packet_release(prt_vdp_t* vdp, prt_packet_t* packet) {
  Vdp& self = vdp_of(__func__, vdp);
  Packet* own = packet_of(__func__, self, packet);
  if (self.release != Vdp::Release::kAtOnce) [[unlikely]]
    return release_slowly(self, own);
  self.worker->packets.release(own);
}

void prt_vdp_channel_push(prt_vdp_t* vdp, int slot, prt_packet_t* packet) {
  Vdp& self = vdp_of(__func__, vdp);
  if (static_cast<uint32_t>(slot) >= self.n_outputs) [[unlikely]]
    no_such_slot(__func__, self, false, slot);
  Packet* own = packet_of(__func__, self, packet);
  Output& output = self.outputs()[static_cast<uint32_t>(slot)];
  // All that is rare is left to one call, so that this one needs no frame.
  Input* input = output.near;
  if (input == nullptr || own->size > output.max_size || own->shared || output.room <= own->cost ||
      input->closed || !input->has_room()) [[unlikely]]
    return push_slowly(__func__, self, slot, own);
  output.room -= own->cost;
  own->retain_alone();
  self.worker->accept(*input, own);
}

prt_packet_t* prt_vdp_channel_pop(prt_vdp_t* vdp, int slot) {
  Input& input = input_of(__func__, vdp, slot);
  if (input.empty() || input.until_credit <= input.next()->cost) [[unlikely]]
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
  return input.empty() && is_still_empty(input) ? 1 : 0;
}

void prt_channel_on(prt_channel_t* channel) { switch_channel(__func__, channel, true); }

void prt_channel_off(prt_channel_t* channel) { switch_channel(__func__, channel, false); }

int prt_channel_empty(prt_channel_t* channel) {
  Input* input = input_at(__func__, channel);
  return input == nullptr || (input->empty() && is_still_empty(*input)) ? 1 : 0;
}

int prt_vdp_cancelled(prt_vdp_t* vdp) {
  const Worker* worker = vdp_of(__func__, vdp).worker;
  return worker != nullptr && worker->run.is_stopped() ? 1 : 0;
}

void prt_vdp_cancel(prt_vdp_t* vdp, const char* reason) {
  const Vdp& self = vdp_of(__func__, vdp);
  worker_of(__func__, self).run.cancel(self, reason != nullptr ? reason : "no reason given");
}
