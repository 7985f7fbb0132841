#include "runtime/dataflow/worker.hpp"

#include <sched.h>

#include "framework/diag/messages.hpp"

namespace systole::prt {
namespace {

// Between two looks at the other threads' queues, and at the other processes.
constexpr size_t kRound = 64;
constexpr int kBetweenPumps = 64;
constexpr size_t kLookAhead = 4;
// About what it costs to fall asleep and be woken.
constexpr std::chrono::microseconds kPatience{60};

}  // namespace

Worker::Worker(RunState& run, int number)
    : run(run),
      number(number),
      packets(run.new_cache()),
      recorder(run.watching),
      high_water_(run.array.high_water),
      aggressive_(run.array.aggressive) {}

void Worker::adopt(Vdp& vdp) {
  vdp.worker = this;
  vdps_.push_back(&vdp);
}

void Worker::prepare() {
  if (offload) offload->open(vdps_);
  // Filled, so that looking ahead needs no test.
  ready_.resize(std::bit_ceil(vdps_.size()), vdps_.empty() ? nullptr : vdps_.front());
  ready_mask_ = ready_.size() - 1;
  unfinished_ = vdps_.size();
  for (Vdp* vdp : vdps_) {
    for (Output& output : vdp->outputs()) output.room = high_water_;
    for (Input& input : vdp->inputs()) {
      input.until_credit = high_water_ / 2;
      vdp->obstacles += input.on ? 1 : 0;
    }
    vdp->counter > 0 ? clear_obstacle(*vdp) : finish(*vdp);
  }
}

void Worker::work() {
  const bool plain = !offload && !recorder.draws() && !recorder.traces();
  while (!quit_) {
    if (ready_head_ == ready_tail_ || stopped_) {
      wait_for_work();
    } else {
      plain ? fire_round<true>() : fire_round<false>();
      collect();
    }
    obey();
  }

  if (offload) offload->close(vdps_);
  for (Vdp* vdp : vdps_) {
    for (Input& input : vdp->inputs()) {
      while (!input.empty()) packets.release(input.take());  // after a cancellation
    }
  }
}

// Those that are ready now go first, and then those that other threads have made ready meanwhile.
template <bool kPlain>
void Worker::fire_round() {
  const size_t waiting = ready_tail_ - ready_head_;
  const size_t firings = aggressive_ || queues_.empty() ? kRound : std::min(waiting, kRound);
  Vdp** const ready = ready_.data();
  const size_t mask = ready_mask_;
  size_t head = ready_head_;
  for (size_t left = firings; left > 0 && head != ready_tail_; --left) {
    Vdp& vdp = *ready[head++ & mask];
    // A short firing would spend much of its time on cache misses.
    const auto* soon = reinterpret_cast<const char*>(&ready[(head + kLookAhead) & mask]->tuple);
    for (size_t line = 0; line < 3; ++line) __builtin_prefetch(soon + line * kLine);
    firing_.store(&vdp, std::memory_order_relaxed);
    kPlain ? vdp.function(&vdp) : fire_watched(vdp);
    if (vdp.counter <= 1) [[unlikely]] {
      finish(vdp);
    } else {
      --vdp.counter;
      if (vdp.obstacles != 1) {
        --vdp.obstacles;
      } else {
        ready[(aggressive_ ? --head : ready_tail_++) & mask] = &vdp;
      }
    }
    // Relaxed: obey reads it again, in order.
    if (orders_.load(std::memory_order_relaxed) != 0) [[unlikely]]
      break;
    if (unflushed_) [[unlikely]]
      unflushed_ = !run.flush_if_due();
  }
  ready_head_ = head;
  firing_.store(nullptr, std::memory_order_relaxed);
  rounds_.store(rounds() + 1, std::memory_order_relaxed);
  if (!run.has_pump()) return;
  until_pump_ -= static_cast<int>(firings);
  if (until_pump_ <= 0) {
    until_pump_ = kBetweenPumps;
    run.try_pump();
  }
}

void Worker::fire_watched(Vdp& vdp) {
  const int64_t start = Recorder::now();
  offload ? offload->fire(vdp) : vdp.function(&vdp);
  const int64_t end = Recorder::now();
  if (recorder.traces()) recorder.trace_firing(vdp, start, end);
  if (recorder.draws() && !offload) recorder.draw(Activity::kFiring, {start, end, &vdp});
}

void Worker::finish(Vdp& vdp) {
  vdp.counter = 0;
  vdp.finished = true;
  --unfinished_;
  for (Input& input : vdp.inputs()) {
    input.closed = true;
    while (!input.empty()) discard(input, input.take());
  }
}

// Nobody will read it, and its producer must not be held back for that.
void Worker::discard(Input& input, Packet* packet) {
  ++input.channel->unread;
  refund(input, *packet);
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
  if (output.room > 0 || channel.vdp->finished ||
      std::ranges::any_of(channel.vdp->inputs(), &Input::is_lacking)) {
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

void Worker::return_credit(Input& input) {
  const int32_t amount = high_water_ / 2 - std::exchange(input.until_credit, high_water_ / 2);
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
  const bool was_full = output.room <= 0;
  output.room += amount;
  if (output.room > high_water_)
    output.channel->granted -= std::exchange(output.room, high_water_) - high_water_;
  if (was_full && output.room > 0) clear_obstacle(*output.channel->vdp);
}

void Worker::forward(Channel& channel, Packet* packet) {
  if (channel.far_rank != Channel::kHere) {
    run.send_packet(channel, packet);
    unflushed_ = true;
    return;
  }
  packet->retain(channel.queue != nullptr);
  if (channel.queue != nullptr) {
    if (recorder.traces()) [[unlikely]]
      recorder.trace_passage(channel, channel.far_port, packet->size, run.pe);
    count_sent();
    channel.queue->post({channel.far_port, packet, 0});
  } else {
    deliver(*static_cast<Input*>(channel.far_port), packet);
  }
}

void Worker::receive(const Message& message) {
  count_received();
  if (message.packet == nullptr) return credit(*static_cast<Output*>(message.port), message.credit);
  Input& input = *static_cast<Input*>(message.port);
  if (recorder.traces() && input.channel->queue != nullptr) [[unlikely]]
    recorder.trace_passage(*input.channel, &input, message.packet->size, run.pe);
  offload ? offload->arrive(input, message.packet) : deliver(input, message.packet);
}

bool Worker::collect() {
  bool any = offload && offload->complete();
  for (Queue& queue : queues_) {
    // A bound, so that a fast sender cannot keep this thread here.
    for (int left = 1024; left > 0 && queue.has_mail(); --left) {
      receive(queue.take());
      any = true;
    }
  }
  if (any && offload) offload->admit_waiting();
  return any;
}

bool Worker::order(Order order) {
  // Release: kLook announces a list, and kRelieve a limit.
  const bool is_new = (orders_.fetch_or(order, std::memory_order_release) & order) == 0;
  bell_.ring_surely();
  return is_new;
}

void Worker::obey() {
  if (orders_.load(std::memory_order_relaxed) == 0) return;
  const unsigned orders = orders_.exchange(0, std::memory_order_acquire);
  if ((orders & kLook) != 0) collect();
  if ((orders & kRelieve) != 0) {
    count_received();
    relieve();
  }
  if ((orders & kStop) != 0) {
    count_received();
    stopped_ = true;
  }
  quit_ = (orders & kQuit) != 0;
}

bool Worker::has_mail() const {
  return orders_.load(std::memory_order_relaxed) != 0 ||
         std::ranges::any_of(queues_, &Queue::has_mail);
}

void Worker::wait_for_work() {
  using Clock = std::chrono::steady_clock;
  if (collect()) return;
  if (std::exchange(unflushed_, false)) run.pump();
  const auto until = Clock::now() + kPatience;
  for (unsigned polls = 1; unfinished_ > 0 && !stopped_; ++polls) {
    if (has_mail()) return;
    if (run.has_pump()) run.try_pump();
    if (run.crowded) sched_yield();
    if ((run.crowded || polls % 16 == 0) && Clock::now() > until) break;
  }
  run.worker_rests(std::exchange(balance_, 0));
  bell_.sleep_until([&] { return has_mail(); });
  run.worker_wakes();
}

}  // namespace systole::prt
