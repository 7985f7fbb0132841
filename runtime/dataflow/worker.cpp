#include "runtime/dataflow/worker.hpp"

#include <sched.h>

#include "runtime/dataflow/rules.hpp"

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
      aggressive_(run.array.aggressive),
      balances_(run.array.is_balanced()),
      wants_ranking_(balances_) {}

void Worker::adopt(Vdp& vdp) {
  vdp.worker = this;
  vdp.is_shared = balances_;
  vdps_.push_back(&vdp);
  if (vdp.priority != 0) use_priorities();
}

void Worker::prepare(std::span<const std::unique_ptr<Worker>> workers) {
  workers_ = workers;
  if (offload) offload->open(vdps_);
  // Filled, so that looking ahead needs no test.
  ready_.resize(std::bit_ceil(balances_ ? run.array.vdps.all().size() : vdps_.size()),
                vdps_.empty() ? nullptr : vdps_.front());
  ready_mask_ = ready_.size() - 1;
  unfinished_ = std::ssize(vdps_);
  for (Vdp* vdp : vdps_) {
    vdp->each_output([&](Output& output) { output.room = high_water_; });
    for (Input& input : vdp->inputs()) {
      input.until_credit = high_water_ / 2;
      input.needs_care = balances_ || vdp->rules;
      input.waits = input.on && !(vdp->rules && vdp->rules->fires_on_any);
      vdp->obstacles += input.waits ? 1 : 0;
    }
    if (vdp->rules) install_rules(*vdp);
    vdp->counter > 0 ? clear_obstacle(*vdp) : spent_.push_back(vdp);
  }
}

void Worker::work() {
  const bool plain = !offload && !recorder.draws() && !recorder.traces();
  for (Vdp* vdp : spent_) finish(*vdp);
  while (!quit_) {
    is_ranked_ = wants_ranking_;
    if (is_ranked_ ? !fire_ranked(plain) : ready_head_ == ready_tail_ || stopped_) {
      wait_for_work();
    } else if (!is_ranked_) {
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
    if (!after_firing()) [[unlikely]]
      break;
  }
  ready_head_ = head;
  end_round(firings);
}

// Whether the round may go on.
[[gnu::always_inline]] inline bool Worker::after_firing() {
  // Relaxed: obey reads it again, in order.
  if (orders_.load(std::memory_order_relaxed) != 0) [[unlikely]]
    return false;
  if (unflushed_) [[unlikely]]
    unflushed_ = !run.flush_if_due();
  return true;
}

void Worker::end_round(size_t firings) {
  firing_.store(nullptr, std::memory_order_relaxed);
  rounds_.store(rounds() + 1, std::memory_order_relaxed);
  if (!run.has_pump()) return;
  until_pump_ -= static_cast<int>(firings);
  if (until_pump_ <= 0) {
    until_pump_ = kBetweenPumps;
    run.try_pump();
  }
}

// A round in the order of priorities. Whether it found any VDP.
bool Worker::fire_ranked(bool is_plain) {
  publish();
  size_t firings = 0;
  for (Vdp* vdp = nullptr; firings < kRound || vdp != nullptr;) {
    if (vdp == nullptr) vdp = take_ranked();
    if (vdp == nullptr) break;
    ++firings;
    if (stopped_) {
      vdp = nullptr;
      continue;
    }
    vdp->worker = this;
    firing_.store(vdp, std::memory_order_relaxed);
    is_plain ? vdp->function(vdp) : fire_watched(*vdp);
    const bool goes_on = after_firing();
    if (vdp->counter <= 1) {
      finish(*std::exchange(vdp, nullptr));
    } else {
      --vdp->counter;
      const auto guard = vdp->guard();
      if (!aggressive_ || vdp->obstacles != 1 || !goes_on || firings >= kRound)
        clear_obstacle(*std::exchange(vdp, nullptr));
    }
    // What arrives may be more urgent than what is here.
    if (run.has_pump()) run.try_pump();
    collect();
    if (!goes_on) break;
  }
  if (firings != 0) end_round(0);
  return firings != 0;
}

Vdp* Worker::take_ranked() {
  Vdp* vdp = ranking_.take();
  for (size_t i = 1; vdp == nullptr && i < workers_.size(); ++i) {
    Worker& other = *workers_[(static_cast<size_t>(number) + i) % workers_.size()];
    if (can_steal_from(other)) vdp = other.ranking_.take();
  }
  if (vdp != nullptr) count_received();
  return vdp;
}

bool Worker::can_steal_from(const Worker& other) const {
  return balances_ && !stopped_ && !other.ranking_.empty() && other.firing() != nullptr;
}

void Worker::rank_ready() {
  for (; ready_head_ != ready_tail_; ++ready_head_) {
    Vdp& vdp = *ready_[ready_head_ & ready_mask_];
    count_sent();
    workers_[static_cast<size_t>(vdp.place)]->ranking_.put(vdp);
  }
  ready_head_ = ready_tail_ = 0;
  if (!balances_ || !run.any_rests()) return;
  for (const auto& worker : workers_) worker->bell_.ring();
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
  --unfinished_;
  auto guard = vdp.guard();
  vdp.finished = true;
  for (Input& input : vdp.inputs()) input.closed = true;
  guard = {};
  for (Input& input : vdp.inputs()) {
    while (!input.empty()) discard(input, input.take());
  }
  if (run.is_stopped()) return;  // its stream was cut short
  for (Output& output : vdp.outputs()) close(output);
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
  publish();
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
         std::ranges::any_of(queues_, &Queue::has_mail) ||
         (is_ranked_ && (!ranking_.empty() || std::ranges::any_of(workers_, [&](auto& other) {
            return can_steal_from(*other);
          })));
}

void Worker::wait_for_work() {
  using Clock = std::chrono::steady_clock;
  if (collect()) return;
  if (std::exchange(unflushed_, false)) run.pump();
  const auto until = Clock::now() + kPatience;
  for (unsigned polls = 1; (unfinished_ > 0 || balances_) && !stopped_; ++polls) {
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
