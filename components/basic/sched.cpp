// sched/basic: runs schedules over whichever channel modules were selected.
#include <systole/mca/channel.h>
#include <systole/mca/sched.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "background.hpp"
#include "reduce.hpp"

namespace basic {
namespace {

bool is_transfer(const systole_sched_step_t& step) {
  return step.kind == SYSTOLE_SCHED_SEND || step.kind == SYSTOLE_SCHED_RECV;
}

// Each step counts down the steps that it waits for, so a run takes time linear in the graph.
class Schedule {
 public:
  explicit Schedule(const systole_sched_plan_t& plan);

  // The caller holds `lock` for each of these.
  void start(systole_sched_run_t& run);
  bool advance();
  bool poll_channels() const;
  bool busy() const { return run_ != nullptr; }
  bool awaits(int pe) const;

  SpinLock lock;
  bool listed = false;

 private:
  struct Node {
    systole_sched_step_t step;
    Schedule* owner;
    const systole_channel_module_t* channel;
    std::span<Node*> followers;
    size_t waits_for;
    bool in_flight;
    Node* next;  // in the ready list, or among the finished transfers
    systole_channel_request_t request;
  };

  struct Peer {
    int pe;
    const systole_channel_module_t* channel;
  };

  static void on_transfer(systole_channel_request_t* request);
  char* at(systole_sched_place_t place) const;
  void make_ready(Node& node);
  void begin(Node& node);
  void finish(Node& node);

  std::vector<Node> nodes_;
  std::vector<Node*> edges_;
  std::vector<Peer> peers_;

  systole_sched_run_t* run_ = nullptr;
  size_t unfinished_ = 0;
  Node* first_ready_ = nullptr;
  Node* last_ready_ = nullptr;
  std::atomic<Node*> finished_transfers_ = nullptr;
};

Schedule::Schedule(const systole_sched_plan_t& plan) : nodes_(plan.n_steps) {
  std::vector<size_t> followers(plan.n_steps);
  size_t edges = 0;
  const auto after = [&](const Node& node) {
    return std::span(plan.after + node.step.first_after, node.step.n_after);
  };
  for (size_t i = 0; i < nodes_.size(); ++i) {
    Node& node = nodes_[i];
    std::memcpy(&node.step, reinterpret_cast<const char*>(plan.steps) + i * plan.step_size,
                std::min(plan.step_size, sizeof node.step));
    node.owner = this;
    for (const uint32_t earlier : after(node)) {
      if (earlier >= i)
        fatal("step ", i, " of a schedule waits for step ", earlier, ", which is not before it");
      ++followers[earlier];
      ++edges;
    }
    if (node.step.kind == SYSTOLE_SCHED_REDUCE &&
        systole_reduction_valid(node.step.reduction, node.step.type) == 0) {
      fatal("step ", i, " of a schedule has a reduction that is not defined on its type");
    }
    if (!is_transfer(node.step)) continue;
    node.channel = lower_table<systole_channel_module_t>("channel", node.step.peer);
    if (node.channel == nullptr)
      fatal("step ", i, " of a schedule names PE ", node.step.peer, ", which is out of range");
    peers_.push_back({node.step.peer, node.channel});
  }
  std::ranges::sort(peers_, {}, &Peer::pe);
  peers_.erase(std::ranges::unique(peers_, {}, &Peer::pe).begin(), peers_.end());

  edges_.resize(edges);
  Node** unused = edges_.data();
  for (size_t i = 0; i < nodes_.size(); ++i) {
    nodes_[i].followers = {unused, size_t{0}};
    unused += followers[i];
    for (const uint32_t earlier : after(nodes_[i])) {
      std::span<Node*>& list = nodes_[earlier].followers;
      list = {list.data(), list.size() + 1};
      list.back() = &nodes_[i];
    }
  }
}

void Schedule::start(systole_sched_run_t& run) {
  if (busy()) fatal(run.function, ": the schedule is still running");
  run_ = &run;
  unfinished_ = nodes_.size();
  for (Node& node : nodes_) {
    node.waits_for = node.step.n_after;
    if (node.waits_for == 0) make_ready(node);
  }
  advance();
}

char* Schedule::at(systole_sched_place_t place) const {
  // As numbers, because a null buffer with an offset stands for an absolute address.
  return reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(run_->buffers[place.buffer]) +
                                 place.offset);
}

void Schedule::make_ready(Node& node) {
  node.next = nullptr;
  (first_ready_ == nullptr ? first_ready_ : last_ready_->next) = &node;
  last_ready_ = &node;
}

// From any thread, inside the channel module.
void Schedule::on_transfer(systole_channel_request_t* request) {
  Node& node = *static_cast<Node*>(request->user);
  std::atomic<Node*>& list = node.owner->finished_transfers_;
  node.next = list.load(std::memory_order_relaxed);
  // Release: the thread that takes the list goes on to use the data.
  while (!list.compare_exchange_weak(node.next, &node, std::memory_order_release,
                                     std::memory_order_relaxed)) {
  }
}

void Schedule::begin(Node& node) {
  const systole_sched_step_t& step = node.step;
  if (is_transfer(step)) {
    const bool sends = step.kind == SYSTOLE_SCHED_SEND;
    node.in_flight = true;
    node.request = {.peer = step.peer,
                    .context = run_->context,
                    .tag = run_->tag + step.tag,
                    .buffer = at(sends ? step.source : step.dest),
                    .bytes = step.blocks.bytes,
                    .function = run_->function,
                    .callback = on_transfer,
                    .user = &node};
    (sends ? node.channel->send : node.channel->recv)(&node.request);
    return;
  }
  if (step.kind == SYSTOLE_SCHED_COPY) copy_blocks(at(step.dest), at(step.source), step.blocks);
  if (step.kind == SYSTOLE_SCHED_REDUCE) {
    kernel_for(step.type, step.reduction)(at(step.dest), at(step.source), at(step.operand),
                                          step.blocks.bytes / systole_type_size(step.type));
  }
  finish(node);
}

void Schedule::finish(Node& node) {
  if (node.in_flight && node.request.bytes != node.step.blocks.bytes) {
    fatal(run_->function, ": PE ", node.step.peer, " sent ", node.request.bytes, " bytes where ",
          node.step.blocks.bytes, " were expected");
  }
  node.in_flight = false;
  --unfinished_;
  for (Node* follower : node.followers) {
    if (--follower->waits_for == 0) make_ready(*follower);
  }
}

bool Schedule::advance() {
  if (!busy()) return false;
  bool moved = false;
  for (;; moved = true) {
    if (Node* node = first_ready_) {
      first_ready_ = node->next;
      begin(*node);
    } else if (finished_transfers_.load(std::memory_order_relaxed) != nullptr) {
      // Acquire: pairs with on_transfer.
      for (node = finished_transfers_.exchange(nullptr, std::memory_order_acquire);
           node != nullptr;) {
        Node* next = node->next;
        finish(*node);
        node = next;
      }
    } else {
      break;
    }
  }
  if (unfinished_ != 0) return moved;

  systole_sched_run_t* run = run_;
  run_ = nullptr;
  if (run->callback != nullptr) {
    run->callback(run);
  } else {
    __atomic_store_n(&run->done, 1, __ATOMIC_RELEASE);  // the owner may then read the buffers
  }
  return true;
}

bool Schedule::poll_channels() const {
  int moved = 0;
  for (const auto& [pe, channel] : peers_) {
    if (channel->poll != nullptr) {
      moved |= channel->poll(pe);
    } else if (channel->base.progress != nullptr) {
      moved |= channel->base.progress();
    }
  }
  return moved != 0;
}

bool Schedule::awaits(int pe) const {
  return std::ranges::any_of(
      nodes_, [&](const Node& node) { return node.in_flight && node.step.peer == pe; });
}

Background<Schedule>* background = nullptr;

Schedule& cast(void* schedule) { return *static_cast<Schedule*>(schedule); }

void* create(const systole_sched_plan_t* plan) {
  background->expect();
  return new Schedule(*plan);
}

void destroy(void* schedule) {
  background->forget(cast(schedule));
  delete &cast(schedule);
}

void start(void* handle, systole_sched_run_t* run) {
  Schedule& schedule = cast(handle);
  const bool polled = run->polled != 0;
  schedule.lock.lock();
  schedule.start(*run);
  const bool busy = schedule.busy();
  schedule.lock.unlock();
  if (busy && !polled) background->add(schedule);
}

int poll(void* handle) {
  Schedule& schedule = cast(handle);
  if (!schedule.lock.try_lock()) return 0;
  const std::scoped_lock guard(std::adopt_lock, schedule.lock);
  const bool heard = schedule.poll_channels();
  return schedule.advance() || heard ? 1 : 0;
}

int awaits(void* schedule, int pe) {
  const std::scoped_lock guard(cast(schedule).lock);
  return cast(schedule).awaits(pe) ? 1 : 0;
}

const char* enable() {
  background = new Background<Schedule>;
  return nullptr;
}

void finalize() {
  delete background;
  background = nullptr;
}

constexpr systole_sched_module_t kModule = {
    .base = {.version = SYSTOLE_SCHED_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE,
             .enable = enable,
             .progress = [] { return background->advance() ? 1 : 0; }},
    .create = create,
    .destroy = destroy,
    .start = start,
    .poll = poll,
    .awaits = awaits};

}  // namespace

BASIC_COMPONENT(sched) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                          .help = "Runs schedules over the selected channel components",
                          .priority = kPriority,
                          .init = keep_services,
                          .query = [](int*, const char**) { return &kModule.base; },
                          .finalize = finalize};

}  // namespace basic
