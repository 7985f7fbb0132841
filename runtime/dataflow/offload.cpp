#include "runtime/dataflow/offload.hpp"

#include <sched.h>

#include <cstring>
#include <optional>

#include "framework/device/devices.hpp"
#include "framework/diag/messages.hpp"

namespace systole::prt {
namespace {

// Enough to keep a stream busy, and few enough that released memory soon comes back.
constexpr int kFiringsAhead = 8;

int device_of(const Worker& worker) {
  const Array& array = worker.run.array;
  return prt_device_number(array.devices, worker.number - array.threads);
}

}  // namespace

Offload::Offload(Worker& worker) : worker_(worker), device_(device_of(worker)) {}

void Offload::select() const { worker_.run.devices.make_current("prt_vsa_run", device_); }

// Its name labels its row in base_trace.
systole_stream_t Offload::new_stream(const Vdp& vdp, const Channel* end) const {
  std::string name;
  if (worker_.recorder.traces()) {
    name = vdp.text();
    if (end != nullptr)
      name += end->is_input ? cat(" input ", end->dst_slot) : cat(" output ", end->src_slot);
  }
  return worker_.run.devices.create_stream("prt_vsa_run", device_, name);
}

void Offload::open(std::span<Vdp* const> vdps) const {
  for (Vdp* vdp : vdps) {
    vdp->own_stream = new_stream(*vdp);
    vdp->release = Vdp::Release::kAfterStream;
    vdp->stream = static_cast<CUstream_st*>(systole_stream_native(vdp->own_stream));
  }
}

void Offload::close(std::span<Vdp* const> vdps) {
  const auto destroy = [](systole_stream_t& stream) {
    if (stream != nullptr) systole_stream_destroy(std::exchange(stream, nullptr));
  };
  for (Vdp* vdp : vdps) {
    for (const Input& input : vdp->inputs()) destroy(input.channel->stream);
    vdp->each_output([&](const Output& output) { destroy(output.channel->stream); });
    destroy(vdp->own_stream);
    vdp->stream = nullptr;
    vdp->release = Vdp::Release::kAtOnce;
  }
  for (const auto& [input, packets] : std::exchange(waiting_, {})) {
    for (Packet* packet : packets) worker_.packets.release(packet);
  }
}

void Offload::after(systole_stream_t stream, Step step) {
  step.owner = this;
  ++pending_;
  worker_.count_sent();
  const auto hand_back = [](void* argument) {
    std::unique_ptr<Step> done(static_cast<Step*>(argument));
    done->end = Recorder::now();
    Offload& self = *done->owner;
    // The order too: once the lock is free the run may end.
    const std::scoped_lock lock(self.mutex_);
    self.done_.push_back(std::move(done));
    self.worker_.order(Worker::kLook);
  };
  systole_stream_callback(stream, hand_back, new Step(std::move(step)));
}

void Offload::fire(Vdp& vdp) {
  if (worker_.recorder.draws()) after(vdp.own_stream, {.kind = Kind::kBegun, .vdp = &vdp});
  {
    std::optional<Devices::Span> span;
    if (worker_.recorder.traces()) span.emplace(worker_.run.devices, vdp.own_stream, "firing");
    vdp.function(&vdp);
  }
  if (++vdp.stream_backlog == kFiringsAhead) ++vdp.obstacles;
  after(vdp.own_stream,
        {.kind = Kind::kFired, .vdp = &vdp, .released = std::exchange(released_, {})});
}

Packet* Offload::try_allocate(size_t size) {
  void* block = systole_device_try_alloc(device_, size);
  if (block == nullptr && size != 0) return nullptr;
  Packet* packet = worker_.packets.adopt(block, size, device_);
  if (packet == nullptr) throw std::bad_alloc();
  return packet;
}

void Offload::out_of_memory(const char* function, const Vdp& vdp, size_t size) const {
  fail(function, "a packet for ", vdp.text(), ": ", worker_.run.devices.shortage(device_, size));
}

Packet* Offload::allocate(const char* function, Vdp& vdp, size_t size) {
  for (;;) {
    if (Packet* packet = try_allocate(size)) return packet;
    // Packets that were released may only be waiting for their kernels.
    if (!released_.empty()) {
      after(vdp.own_stream,
            {.kind = Kind::kReleased, .vdp = &vdp, .released = std::exchange(released_, {})});
    }
    if (pending_ == 0) out_of_memory(function, vdp, size);
    worker_.run.pump();
    if (!complete()) sched_yield();
  }
}

Packet* Offload::upload(const char* function, Vdp& vdp, size_t size, const void* data) {
  Packet* packet = allocate(function, vdp, size);
  if (size == 0) return packet;
  // The stream reads it later, and the caller cannot tell when.
  if (systole_memory_kind(data, nullptr) == SYSTOLE_MEMORY_HOST) {
    Packet* staged = worker_.packets.allocate(size);
    if (staged == nullptr) throw std::bad_alloc();
    data = std::memcpy(staged->data, data, size);
    release(staged);
  }
  systole_stream_copy(vdp.own_stream, packet->data, data, size);
  return packet;
}

Packet* Offload::new_packet(const char* function, Vdp& vdp, size_t size, void* data) {
  if (data == nullptr) return allocate(function, vdp, size);
  int device = -1;
  if (systole_memory_kind(data, &device) != SYSTOLE_MEMORY_DEVICE || device != device_) {
    fail(function, vdp.text(), " is on device ", device_, ", but its data at ", data,
         device < 0 ? " is in host memory; use prt_vdp_packet_new_host_to_device"
                    : cat(" is on device ", device));
  }
  Packet* packet = worker_.packets.wrap(data, size, device_);
  if (packet == nullptr) throw std::bad_alloc();
  return packet;
}

void Offload::push(Channel& channel, Packet* packet) {
  packet->retain(false);
  after(channel.vdp->own_stream, {.kind = Kind::kPushed, .channel = &channel, .packet = packet});
}

// The receiving device makes its own copy. For any other end the packet must come to the host.
void Offload::send_on(Channel& channel, Packet* packet) {
  if (channel.far_rank == Channel::kHere &&
      static_cast<Input*>(channel.far_port)->vdp->location == PRT_LOCATION_DEVICE) {
    worker_.forward(channel, packet);
    worker_.packets.release(packet);
  } else {
    copy_through(Kind::kCopiedOut, channel, packet, worker_.packets.allocate(packet->size));
  }
}

void Offload::arrive(Input& input, Packet* packet) {
  if (waiting_.contains(&input) || !admit(input, packet)) waiting_[&input].push_back(packet);
}

bool Offload::admit(Input& input, Packet* packet) {
  if (input.closed) {
    packet->retain(false);
    worker_.deliver(input, packet);
    give_back(*input.channel, packet);
    return true;
  }
  Packet* copy = try_allocate(packet->size);
  if (copy != nullptr) copy_through(Kind::kCopiedIn, *input.channel, packet, copy);
  return copy != nullptr;
}

void Offload::admit_waiting() {
  for (auto entry = waiting_.begin(); entry != waiting_.end();) {
    auto& [input, packets] = *entry;
    while (!packets.empty() && admit(*input, packets.front())) packets.pop_front();
    entry = packets.empty() ? waiting_.erase(entry) : std::next(entry);
  }
}

void Offload::fail_if_starved() const {
  for (const auto& [input, packets] : waiting_) {
    out_of_memory("prt_vsa_run", *input->vdp, packets.front()->size);
  }
}

// Another device's worker may be waiting for that memory, so it gets a message: credit of nothing.
void Offload::give_back(const Channel& channel, Packet* packet) {
  const bool borrowed = packet->device != Packet::kOnHost;
  worker_.packets.release(packet);
  if (!borrowed) return;
  worker_.count_sent();
  channel.queue->post({channel.far_port, nullptr, 0});
}

void Offload::copy_through(Kind kind, Channel& channel, Packet* packet, Packet* copy) {
  if (copy == nullptr) throw std::bad_alloc();
  copy->cost = packet->cost;
  if (channel.stream == nullptr) channel.stream = new_stream(*channel.vdp, &channel);
  const int64_t start = Recorder::now();
  if (copy->size != 0) systole_stream_copy(channel.stream, copy->data, packet->data, copy->size);
  after(channel.stream,
        {.kind = kind, .channel = &channel, .packet = packet, .copy = copy, .start = start});
}

bool Offload::complete() {
  std::unique_lock lock(mutex_);
  const auto done = std::exchange(done_, {});
  lock.unlock();
  for (const auto& step : done) {
    take_further(*step);
    --pending_;
    worker_.count_received();
  }
  return !done.empty();
}

void Offload::take_further(const Step& step) {
  Recorder& recorder = worker_.recorder;
  for (Packet* packet : step.released) {
    if (packet->is_free()) bad_packet("prt_vdp_packet_release", *step.vdp, false);
    worker_.packets.release(packet);
  }
  switch (step.kind) {
    case Kind::kBegun: begun_[step.vdp] = step.end; return;
    case Kind::kReleased: return;
    case Kind::kFired:
      if (recorder.draws())
        recorder.draw(Activity::kFiring, {begun_[step.vdp], step.end, step.vdp});
      if (step.vdp->stream_backlog-- == kFiringsAhead) worker_.clear_obstacle(*step.vdp);
      return;
    case Kind::kPushed: return send_on(*step.channel, step.packet);
    case Kind::kCopiedOut:
    case Kind::kCopiedIn: break;
  }
  const bool inbound = step.kind == Kind::kCopiedIn;
  if (recorder.draws()) {
    recorder.draw(inbound ? Activity::kInbound : Activity::kOutbound,
                  {.start = step.start, .end = step.end, .bytes = step.copy->size});
  }
  if (inbound) {
    give_back(*step.channel, step.packet);
    const auto slot = static_cast<size_t>(step.channel->dst_slot);
    worker_.deliver(step.channel->vdp->inputs()[slot], step.copy);
  } else {
    worker_.packets.release(step.packet);
    worker_.forward(*step.channel, step.copy);
    worker_.packets.release(step.copy);
  }
}

}  // namespace systole::prt

// The PEs of a host start on different devices, and so take different groups of them.
int prt_device_number(int num_devices, int device) {
  const int count = systole_device_count();
  if (device < 0 || device >= num_devices || num_devices > count) {
    systole::fail(__func__, "there is no device ", device, " of ", num_devices,
                  ", where a process has ", count);
  }
  return (systole_device_selected() * num_devices + device) % count;
}
