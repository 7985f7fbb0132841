// How a worker moves packets, ends of streams and credit between VDPs.
#include "framework/diag/messages.hpp"
#include "runtime/dataflow/rules.hpp"
#include "runtime/dataflow/worker.hpp"

namespace systole::prt {

void Worker::deliver_slowly(Input& input, Packet* packet) {
  Vdp& vdp = *input.vdp;
  auto guard = vdp.guard();
  if (input.closed) {
    guard = {};
    discard(input, packet);
  } else if (packet->is_end()) {
    if (note_end(input)) clear_obstacle(vdp);
    packets.release(packet);
  } else {
    if (!input.has_room()) input.grow();
    accept(input, packet);
    if (vdp.rules && note_packet(input)) clear_obstacle(vdp);
  }
}

// Nobody will read it, and its producer must not be held back for that.
void Worker::discard(Input& input, Packet* packet) {
  auto guard = input.vdp->guard();
  if (!packet->is_end()) ++input.channel->unread;
  const int32_t due = spend(input, *packet);
  guard = {};
  if (due != 0) return_credit(input, due);
  packets.release(packet);
}

void Worker::hold(Output& output, const Packet& packet) {
  output.channel->bytes_per_cost =
      static_cast<float>(packet.size + sizeof packet) / static_cast<float>(packet.cost);
  ++output.channel->vdp->obstacles;
  if (!std::exchange(output.channel->listed, true)) full_.push_back(&output);
}

// About the bytes that its channel would hold with another mark, if that could help its VDP.
int64_t Worker::growth(const Output& output) const {
  const Channel& channel = *output.channel;
  if (output.room > 0 || channel.vdp->finished || channel.vdp->lacks_input()) {
    return INT64_MAX;
  }
  const int64_t cost = channel.granted - output.room + int64_t{2} * high_water_;
  return static_cast<int64_t>(std::min(static_cast<float>(cost) * channel.bytes_per_cost, 1e18F));
}

int64_t Worker::least_growth() const {
  int64_t least = INT64_MAX;
  for (const Output* output : full_) least = std::min(least, growth(*output));
  return least;
}

void Worker::relieve() {
  constexpr int64_t kSuspectBytes = int64_t{1} << 29U;
  std::erase_if(full_, [&](Output* output) {
    Channel& channel = *output->channel;
    const auto guard = channel.vdp->guard();
    if (const int64_t bytes = growth(*output); bytes <= run.relief_limit) {
      if (bytes > kSuspectBytes && channel.granted > 0 && !std::exchange(channel.warned, true)) {
        warn(cat("prt_vsa_run: ", channel.text(), " grows past ", kSuspectBytes >> 20U,
                 " MiB, as only producers with full channels can fire; is its consumer stuck?"));
      }
      channel.granted += high_water_ - std::exchange(output->room, high_water_);
      clear_obstacle(*channel.vdp);
    }
    channel.listed = output->room <= 0;
    return !channel.listed;
  });
}

void Worker::return_credit(Input& input, int32_t amount) {
  const Channel& channel = *input.channel;
  if (channel.far_rank != Channel::kHere) {
    run.send_credit(channel, amount);
    unflushed_ = true;
  } else if (channel.queue != nullptr) {
    count_sent();
    channel.queue->post({channel.far_port, nullptr, amount});
  } else {
    credit(*static_cast<Output*>(channel.far_port), amount);
  }
}

// Room never exceeds the mark, so a channel that once had to grow past it does not grow again.
void Worker::credit(Output& output, int64_t amount) {
  const auto guard = output.channel->vdp->guard();
  const bool was_full = output.room <= 0;
  output.room += amount;
  if (output.room > high_water_)
    output.channel->granted -= std::exchange(output.room, high_water_) - high_water_;
  if (was_full && output.room > 0) clear_obstacle(*output.channel->vdp);
}

void Worker::forward(Channel& channel, Packet* packet, bool gives) {
  if (channel.far_rank != Channel::kHere) {
    run.send_packet(channel, packet);
    unflushed_ = true;
    return;
  }
  packet->retain(channel.queue != nullptr || balances_);
  if (gives) packet->release();
  if (channel.queue != nullptr) {
    if (recorder.traces()) [[unlikely]]
      recorder.trace_passage(channel, channel.far_port, packet->size, run.pe);
    count_sent();
    channel.queue->post({channel.far_port, packet, 0});
  } else {
    deliver(*static_cast<Input*>(channel.far_port), packet);
  }
}

void Worker::forward(Output& first, Packet* packet, bool gives) {
  Channel* last = nullptr;
  bool goes_far = false;
  each_branch(first, [&](const Output& output) {
    if (output.channel->far_rank != Channel::kHere) {
      goes_far = true;
    } else if (Channel* before = std::exchange(last, output.channel)) {
      forward(*before, packet);
    }
  });
  if (goes_far) send_far(first, packet);
  if (last != nullptr) return forward(*last, packet, gives);
  if (gives) packets.release(packet);
}

void Worker::send_far(Output& first, Packet* packet) {
  unflushed_ = true;
  if (packet->owns != Packet::Owns::kObject) return run.send_packet(first, packet);
  Packet* bytes = packets.allocate(packet->type->encode(packet->data, nullptr));
  if (bytes == nullptr) throw std::bad_alloc();
  packet->type->encode(packet->data, bytes->data);
  bytes->cost = packet->cost;
  run.send_packet(first, bytes);
  packets.release(bytes);
}

void Worker::close(Output& first) {
  if (first.channel->is_closed) return;
  first.near = nullptr;
  if (const auto& rules = first.channel->vdp->rules) ++rules->closed_outputs;
  each_branch(first, [&](const Output& output) {
    Channel& channel = *output.channel;
    channel.is_closed = true;
    if (!channel.carries_end) return;
    Packet* end = packets.allocate(0);
    if (end == nullptr) throw std::bad_alloc();
    end->cost = 0;
    offload ? offload->push(channel, end) : forward(channel, end);
    packets.release(end);
  });
}

}  // namespace systole::prt
