// Making VDPs and channels, and putting them together.
#include "runtime/dataflow/vdp.hpp"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "framework/diag/messages.hpp"
#include "runtime/dataflow/tuple.hpp"

using namespace systole;
using namespace systole::prt;

namespace systole::prt {

void Input::grow() {
  if (mask_ == UINT32_MAX / 2) fatal(cat(channel->text(), " holds more than 2^31 packets"));
  const uint32_t mask = mask_ * 2 + 1;
  auto* ring = new Packet*[size_t{mask} + 1]();
  for (uint32_t i = head_; i != tail_; ++i) ring[i & mask] = ring_[i & mask_];
  if (ring_ != first_ring_.data()) delete[] ring_;
  ring_ = ring;
  mask_ = mask;
}

Vdp* Vdp::create(size_t local_store_size, size_t n_inputs, size_t n_outputs) {
  constexpr size_t kAlignment = alignof(max_align_t);
  const size_t ends = sizeof(Vdp) + n_outputs * sizeof(Output) + n_inputs * sizeof(Input);
  const size_t store = (ends + kAlignment - 1) / kAlignment * kAlignment;
  if (local_store_size > kLargestPacket) return nullptr;
  // Whole lines, since its neighbour in memory may be another thread's.
  const size_t bytes = (store + local_store_size + kLine - 1) / kLine * kLine;
  auto* memory = static_cast<char*>(std::aligned_alloc(kLine, bytes));
  if (memory == nullptr) return nullptr;
  auto* vdp = new (memory) Vdp();
  vdp->n_inputs = static_cast<uint32_t>(n_inputs);
  vdp->n_outputs = static_cast<uint32_t>(n_outputs);
  for (Output& output : vdp->outputs()) new (&output) Output();
  for (Input& input : vdp->inputs()) new (&input) Input(*vdp);
  vdp->local_store = std::memset(memory + store, 0, local_store_size);
  return vdp;
}

void Vdp::destroy(Vdp* vdp) {
  for (const Output& output : vdp->outputs()) {
    for (Channel* channel = output.channel; channel != nullptr;)
      delete std::exchange(channel, channel->next ? channel->next->channel : nullptr);
  }
  for (Input& input : vdp->inputs()) {
    delete input.channel;
    input.~Input();
  }
  std::free(vdp->tuple);
  vdp->~Vdp();
  std::free(vdp);
}

std::string Vdp::text() const {
  return cat("VDP ", tuple_text(tuple), name ? cat(" \"", *name, "\"") : "");
}

std::string channel_text(const int* src_tuple, int src_slot, const int* dst_tuple, int dst_slot) {
  return cat("the channel from ", tuple_text(src_tuple), " output ", src_slot, " to ",
             tuple_text(dst_tuple), " input ", dst_slot);
}

void no_vdp(const char* function) { fail(function, "the VDP is NULL"); }

void bad_packet(const char* function, const Vdp& vdp, bool is_null) {
  fail(function, vdp.text(), is_null ? ": the packet is NULL" : ": the packet was released before");
}

void no_such_slot(const char* function, const Vdp& vdp, bool input, int slot) {
  const char* kind = input ? "input" : "output";
  const uint32_t count = input ? vdp.n_inputs : vdp.n_outputs;
  fail(function, kind, " slot ", slot, " is out of range: ", vdp.text(), " has ",
       counted(count, kind));
}

}  // namespace systole::prt

prt_channel_s::prt_channel_s(size_t max_size, int* src_tuple, int src_slot, int* dst_tuple,
                             int dst_slot)
    : max_size(max_size),
      src_tuple(src_tuple),
      dst_tuple(dst_tuple),
      src_slot(src_slot),
      dst_slot(dst_slot) {}

prt_channel_s::~prt_channel_s() {
  std::free(src_tuple);
  std::free(dst_tuple);
}

std::string prt_channel_s::text() const {
  return channel_text(src_tuple, src_slot, dst_tuple, dst_slot);
}

prt_channel_t* prt_channel_new(size_t max_size, int* src_tuple, int src_slot, int* dst_tuple,
                               int dst_slot) {
  if (src_tuple == nullptr || dst_tuple == nullptr) {
    fail(__func__, src_tuple == nullptr ? "src_tuple" : "dst_tuple", " is NULL");
  }
  auto* channel = new Channel(max_size, src_tuple, src_slot, dst_tuple, dst_slot);
  if (src_tuple == dst_tuple) {
    fail(__func__, channel->text(), " has one tuple object twice; each use needs its own");
  }
  if (src_slot < 0 || dst_slot < 0) fail(__func__, channel->text(), " has a slot out of range");
  return channel;
}

void prt_channel_delete(prt_channel_t* channel) {
  if (channel != nullptr && channel->vdp != nullptr) {
    fail(__func__, channel->text(), " was inserted, and now belongs to ", channel->vdp->text());
  }
  delete channel;
}

void prt_channel_keep_local(prt_channel_t* channel) {
  if (channel == nullptr) fail(__func__, "the channel is NULL");
  channel->stays_local = true;
}

prt_vdp_t* prt_vdp_new(int* tuple, int counter, prt_vdp_function_t function,
                       size_t local_store_size, int num_inputs, int num_outputs, int color) {
  if (tuple == nullptr) fail(__func__, "the tuple is NULL");
  const auto refuse = [&](const auto&... why) {
    fail("prt_vdp_new", "VDP ", tuple_text(tuple), ": ", cat(why...));
  };
  if (function == nullptr) refuse("the function is NULL");
  if (counter < 0 && counter != PRT_UNCOUNTED)
    refuse("the counter is ", counter, ", which is negative");
  if (num_inputs < 0 || num_outputs < 0) {
    refuse("it cannot have ", num_inputs, " inputs and ", num_outputs, " outputs");
  }
  Vdp* vdp = Vdp::create(local_store_size, static_cast<size_t>(num_inputs),
                         static_cast<size_t>(num_outputs));
  if (vdp == nullptr) {
    refuse("out of memory for ", num_inputs, " inputs, ", num_outputs,
           " outputs and a local store of ", local_store_size, " bytes");
  }
  vdp->tuple = tuple;
  vdp->counter = counter;
  vdp->function = function;
  vdp->color = color;
  if (counter == PRT_UNCOUNTED) {
    vdp->rules = std::make_unique<Rules>(Rules{.is_uncounted = true});
    vdp->counter = INT_MAX;
  }
  return vdp;
}

void prt_vdp_name_set(prt_vdp_t* vdp, const char* name) {
  vdp_of(__func__, vdp).name = name != nullptr ? std::make_unique<std::string>(name) : nullptr;
}

systole_stream* prt_vdp_stream(prt_vdp_t* vdp) { return vdp_of(__func__, vdp).own_stream; }

void prt_vdp_channel_insert(prt_vdp_t* vdp, prt_channel_t* channel,
                            prt_channel_direction_t direction, int slot) {
  Vdp& self = vdp_of(__func__, vdp);
  if (direction != PRT_INPUT_CHANNEL && direction != PRT_OUTPUT_CHANNEL) {
    fail(__func__, self.text(), " slot ", slot, ": the direction is ", direction,
         ", not PRT_INPUT_CHANNEL or PRT_OUTPUT_CHANNEL");
  }
  const bool is_input = direction == PRT_INPUT_CHANNEL;
  const auto refuse = [&](const auto&... why) {
    fail("prt_vdp_channel_insert", self.text(), is_input ? " input " : " output ", slot, ": ",
         cat(why...));
  };
  const auto index = static_cast<uint32_t>(slot);
  if (index >= (is_input ? self.n_inputs : self.n_outputs))
    no_such_slot(__func__, self, is_input, slot);
  if (channel == nullptr) refuse("the channel is NULL");
  if (channel->vdp != nullptr) {
    refuse(channel->text(), " was inserted before; each end makes a channel object of its own");
  }
  if (channel->src_tuple == self.tuple || channel->dst_tuple == self.tuple) {
    refuse("the channel has the VDP's own tuple object; each use needs its own");
  }
  if (!same_tuple(self.tuple, is_input ? channel->dst_tuple : channel->src_tuple) ||
      slot != (is_input ? channel->dst_slot : channel->src_slot)) {
    refuse(channel->text(), is_input ? " does not end" : " does not start", " there");
  }
  Channel*& place = is_input ? self.inputs()[index].channel : self.outputs()[index].channel;
  if (place != nullptr && is_input) refuse("it already has ", place->text());
  if (place != nullptr) channel->next = std::make_unique<Output>(Output{.channel = place});
  place = channel;
  channel->vdp = &self;
  channel->is_input = is_input;
  if (is_input) self.inputs()[index].on = channel->starts_on;
}
