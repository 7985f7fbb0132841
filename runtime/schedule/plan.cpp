#include "runtime/schedule/plan.hpp"

#include <algorithm>
#include <utility>

#include "framework/diag/messages.hpp"

namespace systole::schedule {

Plan::Plan(const char* function, const Modules& modules, const Progress& progress,
           const Trace& trace, const Items& items, const Matching& matching, uint64_t context,
           bool as_completed)
    : engine_(progress),
      trace_(trace),
      pe_(modules.boot()->pe()),
      module_(*modules.stack("sched")->table<systole_sched_module_t>(0)),
      as_completed_(as_completed),
      entries_(items.size()),
      states_(items.size()),
      reports_(items.size()) {
  if (module_.list_create == nullptr) {
    fail(function, "the selected sched components (", modules.stack("sched")->names(),
         ") have no operations on lists; allow another one in the parameter sched");
  }
  const Stack::Module& server =
      modules.stack("sched")->server(0, offsetof(systole_sched_module_t, list_create));
  if ((server.as().flags & SYSTOLE_SCHED_INDEXED) == 0 &&
      std::ranges::any_of(items, [](const Item& item) { return item.offsets != nullptr; })) {
    fail(function, "the sched component ", server.component->name,
         " takes no index lists; allow another one in the parameter sched");
  }
  std::vector<systole_sched_item_t> transfers(items.size());
  size_t next_pre = items.size();
  for (size_t i = items.size(); i-- > 0;) {
    entries_[i] = {items[i], matching.match_of(i), next_pre};
    if (items[i].pre) next_pre = i;
    transfers[i] = items[i].transfer;
  }
  const systole_sched_list_t list{
      .item_size = sizeof(systole_sched_item_t),
      .items = transfers.data(),
      .n_items = transfers.size(),
      .context = context,
      .swap =
          [](const systole_sched_list_t* self, const void* mine, void* theirs, size_t card_size) {
            static_cast<const Matching*>(self->user)->swap(mine, theirs, card_size);
          },
      .user = const_cast<Matching*>(&matching)};
  list_ = module_.list_create(&list);
}

std::string Plan::describe(size_t index) const {
  return cat("item ", index, " (", entries_[index].item.describe(), ")");
}

std::string Plan::describe_unfinished() const {
  const auto found = std::ranges::find_if(states_, [](State s) { return s != State::kIdle; });
  return found != states_.end() ? describe(static_cast<size_t>(found - states_.begin())) : "a hook";
}

void Plan::begin(const char* function) {
  if (running_) {
    fail(function, in_hook_ ? "called by one of the schedule's own hooks"
                            : "the schedule is still running; wait for it first");
  }
  running_ = !entries_.empty();
  started_ = reported_ = retired_ = 0;
}

void Plan::call(const Hook& hook, const char* kind, size_t index) {
  if (!hook) return;
  in_hook_ = true;
  // The hook may be long, and a peer may be waiting for a step that only this PE can take.
  if (reported_ != started_) poll();
  const Trace& trace = trace_;
  const uint64_t start = trace.on() ? Trace::now() : 0;
  hook.function(hook.argument);
  if (trace.on()) trace.span(cat(kind, " hook of item ", index), start, Trace::now());
  in_hook_ = false;
}

// Items with no hook between them start together, so that the module can tell a peer of them once.
void Plan::start_until(size_t limit) {
  while (started_ < limit) {
    const Entry& first = entries_[started_];
    call(first.item.pre, "pre", started_);
    start_next(std::min(first.next_pre, limit) - started_);
  }
}

void Plan::start_next(size_t count) {
  std::fill_n(&states_[started_], count, State::kStarted);
  for (size_t i = 0; trace_.on() && i < count; ++i)
    entries_[started_ + i].started_at = Trace::now();
  module_.list_start(list_, started_, count);
  started_ += count;
}

bool Plan::poll() {
  int moved = 0;
  const size_t count = module_.list_poll(list_, reports_.data() + reported_, &moved);
  for (size_t i = 0; i < count; ++i) states_[reports_[reported_++]] = State::kComplete;
  if (trace_.on()) trace_transfers(reported_ - count);
  if (reported_ == entries_.size() && std::exchange(in_background_, false))
    engine_.thread.operation_ends();
  return moved != 0 || count != 0;
}

void Plan::trace_transfers(size_t first_report) const {
  for (size_t i = first_report; i < reported_; ++i) {
    const Entry& entry = entries_[reports_[i]];
    trace_.span(cat(entry.item.sends() ? "send" : "receive", " item ", reports_[i]),
                entry.started_at, Trace::now(), Trace::kOverlapping, entry.item.transfer.peer,
                entry.item.bytes());
  }
}

bool Plan::is_due() const {
  return retired_ < reported_ && (as_completed_ || states_[retired_] == State::kComplete);
}

void Plan::retire() {
  const size_t index = as_completed_ ? reports_[retired_] : retired_;
  call(entries_[index].item.post, "post", index);
  states_[index] = State::kIdle;
  running_ = ++retired_ != entries_.size();
}

int Plan::awaits(void* plan, int pe) {
  const Plan& self = *static_cast<Plan*>(plan);
  for (size_t i = 0; i < self.started_; ++i) {
    if (self.states_[i] == State::kStarted && self.entries_[i].item.transfer.peer == pe) return 1;
  }
  return 0;
}

Description Plan::describe_wait(void* plan) {
  const Plan& self = *static_cast<Plan*>(plan);
  const auto oldest =
      static_cast<size_t>(std::ranges::find(self.states_, State::kStarted) - self.states_.begin());
  if (oldest == self.states_.size()) return {};
  return cat("for ", self.describe(oldest), ", whose match is item ", self.entries_[oldest].match,
             " there; ", self.started_, " of ", self.entries_.size(), " items have started");
}

// The one deadlock that a PE can see alone: all that it waits for needs a later item of its own.
void Plan::check_own_matches(const char* function) const {
  const auto is_blocked = [&](size_t i) {
    return entries_[i].item.transfer.peer == pe_ && entries_[i].match >= started_;
  };
  size_t awaited = retired_;
  // Newest first, which in a healthy run ends the search at once.
  for (size_t i = started_, left = started_ - reported_; as_completed_ && left != 0;) {
    if (states_[--i] != State::kStarted) continue;
    if (!is_blocked(i)) return;
    awaited = i;
    --left;
  }
  if (!is_blocked(awaited)) return;
  fail(function, "at depth ", started_ - retired_ - 1,
       " the schedule deadlocks: ", describe(awaited), " waits for its match, item ",
       entries_[awaited].match, " of the same PE");
}

void Plan::await_due(const char* function) {
  if (is_due()) return;
  if (started_ != entries_.size()) check_own_matches(function);
  Waiter waiter(engine_, {function, this, awaits, describe_wait});
  while (!is_due()) waiter.after_poll(poll());
}

void Plan::start(const char* function) {
  const TraceSpan span(trace_, function);
  begin(function);
  start_until(entries_.size());
  in_background_ = running_;
  if (!in_background_) return;
  engine_.thread.operation_begins();
  engine_.thread.take_over();
}

bool Plan::progress() {
  if (!running_) return true;
  engine_.thread.note_poll();
  bool moved = false;
  while (reported_ != started_ && poll()) moved = true;
  if (in_hook_) return false;
  for (; is_due(); moved = true) retire();
  if (!moved) engine_.poll();
  return !running_;
}

void Plan::wait(const char* function) {
  if (in_hook_) fail(function, "called by one of the schedule's own hooks");
  const TraceSpan span(trace_, function);
  while (running_) {
    await_due(function);
    retire();
  }
}

void Plan::execute(const char* function, size_t depth) {
  const TraceSpan span(trace_, function);
  begin(function);
  while (running_) {
    start_until(std::min(entries_.size(), retired_ + depth + 1));
    await_due(function);
    retire();
  }
}

void Plan::run_around(const char* function, const std::function<bool()>& move) {
  const TraceSpan span(trace_, function);
  begin(function);
  const size_t size = entries_.size();
  for (size_t i = 0; i < size; ++i) call(entries_[i].item.pre, "pre", i);
  if (!move() && size != 0) {
    start_next(size);
    Waiter waiter(engine_, {function, this, awaits, describe_wait});
    while (reported_ != size) waiter.after_poll(poll());
  }
  for (size_t i = 0; i < size; ++i) call(entries_[i].item.post, "post", i);
  std::ranges::fill(states_, State::kIdle);
  running_ = false;
}

}  // namespace systole::schedule
