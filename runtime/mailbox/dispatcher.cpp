#include "runtime/mailbox/dispatcher.hpp"

#include <algorithm>

#include "runtime/core/arguments.hpp"

namespace systole::mailbox {
namespace {

constexpr int kPollsAtOnce = 16;
// Most stalls end by themselves sooner.
constexpr int kPollsBeforeProbe = 256;
// While batches keep coming, a drain lets its own fill up, but not for ever.
constexpr int kPassesBetweenFlushes = 64;

constexpr size_t kAgreed = TerminationDetector::kFirstFree;

}  // namespace

// What a thread waits for: the other members while a round is open, and else for room.
struct Dispatcher::Wait {
  static int awaits(void* argument, int pe) {
    const Wait& it = *static_cast<Wait*>(argument);
    if (it.is_in_round()) return it.rounds->awaits(pe) ? 1 : 0;
    const std::scoped_lock lock(it.dispatcher.mutex_);
    const Outlet& outlet = it.dispatcher.fullest();
    return outlet.in_flight != 0 && outlet.pe == pe ? 1 : 0;
  }
  static Description describe(void* argument) {
    const Wait& it = *static_cast<Wait*>(argument);
    if (it.is_in_round()) return it.rounds->describe();
    const std::scoped_lock lock(it.dispatcher.mutex_);
    return cat("for PE ", it.dispatcher.fullest().pe,
               " to take a mailbox's items, which it does only in its own mailbox calls");
  }
  bool is_in_round() const { return rounds != nullptr && rounds->is_open(); }

  const char* function;
  Dispatcher& dispatcher;
  TerminationDetector* rounds = nullptr;
};

// ---- The calls ----

Mailbox* Dispatcher::create(const char* function, Runtime& runtime, Team& team, size_t item_size,
                            Mailbox::Handler handler) {
  Lock lock(mutex_);
  check_outside_handler(function);
  if (std::exchange(runtime_, &runtime) == nullptr) {
    runtime.dependents().add(*this);
    traffic_.allowance = first_allowance();
  }
  const TraceSpan span(runtime.trace(Layer::kMailboxes), function);
  // Another member may be waiting in a send on an older mailbox.
  TerminationDetector round(function, team);
  TerminationDetector::Counts sizes{};
  sizes[kAgreed] = static_cast<int64_t>(item_size);
  round.answer(sizes);
  wait(lock, {function, *this, &round}, [&](bool& /*moved*/) { return round.poll(); });
  if (round.sums()[kAgreed] != sizes[kAgreed] * team.view.size)
    fail(function, "item_size is ", item_size, " here, but differs on another member");
  ++team.mail.phase;
  return mailboxes_.emplace_back(new Mailbox(runtime, team, traffic_, item_size, handler));
}

void Dispatcher::send(const char* function, Mailbox& mailbox, int rank, const void* item,
                      size_t bytes) {
  Lock lock(mutex_);
  check_live(function, mailbox);
  const int pe = check_pe(function, mailbox.team(function), rank);
  if (mailbox.item_size != 0 && bytes != mailbox.item_size)
    fail(function, "the item has ", bytes, " bytes, but the mailbox's have ", mailbox.item_size);
  if (bytes > PTRDIFF_MAX) fail(function, "the item's size of ", bytes, " bytes overflows");
  if (runtime_->devices().in_use() && runtime_->devices().holds(item))
    fail(function, "the item is in device memory");
  if (runtime_->statistics().on()) runtime_->statistics().count("mailbox", "item", pe, bytes);
  // First, as a handler may change the item.
  if (!mailbox.append(rank, item, bytes) || in_handler_) return;
  const TraceSpan span(runtime_->trace(Layer::kMailboxes), function, pe);
  wait(lock, {function, *this}, [&](bool& /*moved*/) { return traffic_.excess == 0; });
}

void Dispatcher::drain(const char* function, Mailbox& mailbox) {
  Lock lock(mutex_);
  check_outside_handler(function);
  check_live(function, mailbox);
  Team& team = mailbox.team(function);
  const TraceSpan span(runtime_->trace(Layer::kMailboxes), function);
  TerminationDetector rounds(function, team);
  TerminationDetector::Counts mine{};
  int passes = 0;
  wait(lock, {function, *this, &rounds}, [&](bool& moved) {
    const bool is_busy = moved && passes++ % kPassesBetweenFlushes != 0;
    if (!is_busy && come_to_rest(team, moved) && !rounds.is_open()) {
      mine = {team.mail.sent, team.mail.received};
      for (Mailbox* it : mailboxes_) {
        if (!it->belongs_to(team)) continue;
        it->note_drained();
        ++mine[kAgreed];
      }
      rounds.answer(mine);
    }
    if (!rounds.is_open() || !rounds.poll()) return false;
    moved = true;
    const TerminationDetector::Counts& sums = rounds.sums();
    if (sums[kAgreed] == mine[kAgreed] * team.view.size) {
      team.mail.freed.clear();
    } else if (sums[TerminationDetector::kSent] != sums[TerminationDetector::kReceived]) {
      check_freed(function, team);
    }
    return rounds.verdict().has_value();
  });
  ++team.mail.phase;
  if (traffic_.excess == 0) traffic_.allowance = first_allowance();
  for (Mailbox* it : mailboxes_) it->trim();
}

void Dispatcher::free(const char* function, Mailbox* mailbox) {
  const Lock lock(mutex_);
  check_outside_handler(function);
  if (std::ranges::count(mailboxes_, mailbox) != 0) {
    collect();
    mailbox->check_drained(function);
    mailbox->close();
    std::erase(mailboxes_, mailbox);
  }
  delete mailbox;
}

void Dispatcher::detach() {
  collect();
  for (Mailbox* mailbox : mailboxes_) mailbox->check_drained("shmem_finalize");
  for (Mailbox* mailbox : std::exchange(mailboxes_, {})) mailbox->close();
  runtime_ = nullptr;
}

void Dispatcher::check_live(const char* function, const Mailbox& mailbox) const {
  if (std::ranges::find(mailboxes_, &mailbox) == mailboxes_.end())
    fail(function, "the mailbox has been freed, or is from before shmem_finalize");
}

// Where a channel has no probe, the receives of a freed mailbox are still posted.
void Dispatcher::check_freed(const char* function, const Team& team) const {
  Wildcards& wildcards = runtime_->wildcards();
  for (const uint64_t context : team.mail.freed) {
    for (int rank = 0; rank < team.view.size; ++rank) {
      Wildcards::Packet packet{.peer = team.pe_of(rank), .context = context, .tag = Batch::kItems};
      packet.function = function;
      if (wildcards.obstacle(packet.peer) == nullptr && wildcards.probe(packet))
        fail(function, "PE ", packet.peer, " has sent items to a mailbox that this PE has freed");
    }
  }
}

void Dispatcher::check_outside_handler(const char* function) const {
  if (in_handler_) fail(function, "called by a mailbox's handler, which may only send");
}

// ---- Serving ----

void Dispatcher::wait(Lock& lock, Wait wait, const std::function<bool(bool& moved)>& step) {
  const Progress& progress = runtime_->progress();
  Waiter waiter(progress, {wait.function, &wait, Wait::awaits, Wait::describe});
  for (bool moved = true;;) {
    lock.unlock();
    waiter.after_poll(moved);
    // A large transfer takes many polls, and what they leave wakes the progress thread.
    int polls = 0;
    while (polls < kPollsAtOnce && progress.run()) ++polls;
    moved = polls != 0;
    lock.lock();
    if (serve()) {
      moved = true;
      waiter.renew();
    }
    if (step(moved)) return;
  }
}

bool Dispatcher::serve() {
  bool moved = collect();
  in_handler_ = true;
  for (size_t left = traffic_.ready.size(); left > 0; --left) {
    Inlet& inlet = *traffic_.ready.front();
    traffic_.ready.pop_front();
    const auto has_batch = [&] { return !inlet.queue.empty() && inlet.queue.front()->has_arrived; };
    for (size_t batches = inlet.queue.size();
         batches > 0 && has_batch() && inlet.mailbox->handle_next(inlet); --batches) {
      moved = true;
    }
    inlet.is_listed = has_batch();
    if (inlet.is_listed) traffic_.ready.push_back(&inlet);
  }
  in_handler_ = false;

  if (moved) stalled_for_ = 0;
  const int patience = runtime_->progress().crowded ? 2 : kPollsBeforeProbe;
  if (traffic_.is_over_allowance() && !traffic_.ready.empty() && stalled_for_ < patience) {
    if (++stalled_for_ == patience) pass_probe(runtime_->job().pe);
  }
  return moved;
}

// Whether any batch of items was among them.
bool Dispatcher::collect() {
  bool moved = false;
  for (Batch* next = traffic_.complete.take_all(); next != nullptr;) {
    Batch& batch = *std::exchange(next, next->next);
    moved |= batch.kind == Batch::kItems;
    if (batch.outlet != nullptr) {
      batch.outlet->mailbox->on_sent(batch);
    } else if (batch.inlet == nullptr) {
      fatal(cat("PE ", batch.request.peer, " has sent items to a mailbox that this PE has freed"));
    } else if (batch.kind == Batch::kItems) {
      batch.has_arrived = true;
      if (!std::exchange(batch.inlet->is_listed, true)) traffic_.ready.push_back(batch.inlet);
    } else {
      const int prober = batch.prober;
      const bool is_held = traffic_.holds_back(*batch.inlet);
      batch.inlet->mailbox->on_probe(batch);
      if (!is_held) continue;
      prober == runtime_->job().pe ? void(traffic_.allowance = 2 * traffic_.excess)
                                   : pass_probe(prober);
    }
  }
  return moved;
}

size_t Dispatcher::first_allowance() const {
  return static_cast<size_t>(runtime_->parameter("base_mailbox_memory")) / 16;
}

void Dispatcher::pass_probe(int prober) {
  Outlet& outlet = fullest();
  outlet.mailbox->send_probe(outlet, prober);
}

Outlet& Dispatcher::fullest() const {
  const auto load = [](Mailbox* mailbox) { return mailbox->fullest().in_flight; };
  return (*std::ranges::max_element(mailboxes_, {}, load))->fullest();
}

// Flushes the team's mailboxes. Whether they had nothing left to do.
bool Dispatcher::come_to_rest(const Team& team, bool& moved) {
  bool is_idle = !traffic_.is_over_allowance();
  for (Mailbox* mailbox : mailboxes_) {
    if (!mailbox->belongs_to(team)) continue;
    is_idle &= mailbox->is_idle();
    moved |= mailbox->flush();
  }
  return is_idle;
}

}  // namespace systole::mailbox
