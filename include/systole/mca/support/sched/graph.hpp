// The operations on graphs, over whichever channel modules were selected.
//
// Host is what a component supplies: a type Lock, and the static functions copy(dest, source,
// blocks) and reduce(dest, source, operand, count, type, reduction).
#pragma once

#include <systole/mca/channel.h>
#include <systole/mca/sched.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include <systole/mca/support/background.hpp>
#include <systole/mca/support/sched/inbox.hpp>
#include <systole/mca/support/services.hpp>

namespace systole::support {

inline bool is_transfer(const systole_sched_step_t& step) {
  return step.kind == SYSTOLE_SCHED_SEND || step.kind == SYSTOLE_SCHED_RECV;
}

// Each step counts down the steps that it waits for, so a run takes time linear in the graph.
template <class Host>
class Graph {
 public:
  explicit Graph(const systole_sched_plan_t& plan);

  // The caller holds `lock` for each of these.
  void start(systole_sched_run_t& run);
  bool advance();
  bool poll_channels() const;
  bool busy() const { return run_ != nullptr; }
  bool awaits(int pe) const;

  typename Host::Lock lock;
  bool listed = false;

 private:
  struct Node {
    systole_sched_step_t step;
    Graph* owner;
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
  Inbox<Node> finished_transfers_;
};

template <class Host>
Graph<Host>::Graph(const systole_sched_plan_t& plan) : nodes_(plan.n_steps) {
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
    node.channel =
        static_cast<const systole_channel_module_t*>(services->table("channel", node.step.peer));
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

template <class Host>
void Graph<Host>::start(systole_sched_run_t& run) {
  if (busy()) fatal(run.function, ": the schedule is still running");
  run_ = &run;
  unfinished_ = nodes_.size();
  for (Node& node : nodes_) {
    node.waits_for = node.step.n_after;
    if (node.waits_for == 0) make_ready(node);
  }
  advance();
}

template <class Host>
char* Graph<Host>::at(systole_sched_place_t place) const {
  // As numbers, because a null buffer with an offset stands for an absolute address.
  return reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(run_->buffers[place.buffer]) +
                                 place.offset);
}

template <class Host>
void Graph<Host>::make_ready(Node& node) {
  node.next = nullptr;
  (first_ready_ == nullptr ? first_ready_ : last_ready_->next) = &node;
  last_ready_ = &node;
}

// From any thread, inside the channel module.
template <class Host>
void Graph<Host>::on_transfer(systole_channel_request_t* request) {
  Node& node = *static_cast<Node*>(request->user);
  node.owner->finished_transfers_.push(node);
}

template <class Host>
void Graph<Host>::begin(Node& node) {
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
  if (step.kind == SYSTOLE_SCHED_COPY) Host::copy(at(step.dest), at(step.source), step.blocks);
  if (step.kind == SYSTOLE_SCHED_REDUCE) {
    Host::reduce(at(step.dest), at(step.source), at(step.operand),
                 step.blocks.bytes / systole_type_size(step.type), step.type, step.reduction);
  }
  finish(node);
}

template <class Host>
void Graph<Host>::finish(Node& node) {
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

template <class Host>
bool Graph<Host>::advance() {
  if (!busy()) return false;
  bool moved = false;
  for (;; moved = true) {
    if (Node* node = first_ready_) {
      first_ready_ = node->next;
      begin(*node);
    } else if (Node* finished = finished_transfers_.take_all()) {
      while (finished != nullptr) finish(*std::exchange(finished, finished->next));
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

template <class Host>
bool Graph<Host>::poll_channels() const {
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

template <class Host>
bool Graph<Host>::awaits(int pe) const {
  return std::ranges::any_of(
      nodes_, [&](const Node& node) { return node.in_flight && node.step.peer == pe; });
}

// The entries of the module's table.
template <class Host>
class Graphs {
 public:
  static void open() { background_ = new Background<Graph<Host>>; }
  static void close() { delete std::exchange(background_, nullptr); }
  static bool advance() { return background_->advance(); }

  static void* create(const systole_sched_plan_t* plan) {
    background_->expect();
    return new Graph<Host>(*plan);
  }

  static void destroy(void* handle) {
    background_->forget(cast(handle));
    delete &cast(handle);
  }

  static void start(void* handle, systole_sched_run_t* run) {
    Graph<Host>& graph = cast(handle);
    const bool polled = run->polled != 0;
    graph.lock.lock();
    graph.start(*run);
    const bool busy = graph.busy();
    graph.lock.unlock();
    if (busy && !polled) background_->add(graph);
  }

  static int poll(void* handle) {
    Graph<Host>& graph = cast(handle);
    if (!graph.lock.try_lock()) return 0;
    const std::scoped_lock guard(std::adopt_lock, graph.lock);
    const bool heard = graph.poll_channels();
    return graph.advance() || heard ? 1 : 0;
  }

  static int awaits(void* handle, int pe) {
    const std::scoped_lock guard(cast(handle).lock);
    return cast(handle).awaits(pe) ? 1 : 0;
  }

 private:
  static Graph<Host>& cast(void* handle) { return *static_cast<Graph<Host>*>(handle); }

  static inline Background<Graph<Host>>* background_ = nullptr;
};

}  // namespace systole::support
