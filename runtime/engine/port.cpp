// A port's lock, links and progress.
#include "port.hpp"

#include <sched.h>

namespace systole::engine {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatienceAtClose = 200ms;
constexpr size_t kSpareBatches = 16;
// With this many polls in a period, the program serves its peers faster than the thread could.
constexpr unsigned kPolling = 4;
constexpr int kRoundsInATurn = 64;
// The runtime spins for a number of polls that suits loads from memory. Ours may take a system
// call each, and the thread that we wait for may need this core.
constexpr unsigned kPollsBeforeYield = 64;
// Between two polls of one wait.
constexpr auto kLongestGap = 20us;

thread_local bool is_progress_thread = false;

}  // namespace

Port::Port(Network& owner, uint32_t index, Purpose purpose)
    : network(owner),
      number(index),
      packets(owner),
      purpose_(purpose),
      worker_(owner.adapter.make_worker(*this, purpose)),
      presence_(owner.traits.delay, kPolling) {}

Port::~Port() {
  if (!exists()) return;
  defers_arrivals = true;
  packets.clear(*worker_);
  for (auto& [name, link] : links_) link.say_goodbye();
  for (const auto limit = Clock::now() + kPatienceAtClose;
       unfinished != 0 && Clock::now() < limit;) {
    if (!worker_->poll()) sched_yield();
  }
  // The worker goes before the links, as it may cancel their operations.
  for (auto& [name, link] : links_) link.disconnect();
  worker_.reset();
}

// ---- The lock ----

// The counters here are relaxed: they only decide who does the work, and the mutex orders it.
void Port::lock() {
  if (!mutex_.try_lock()) {
    queued_for_lock_.fetch_add(1, std::memory_order_relaxed);
    mutex_.lock();
    queued_for_lock_.fetch_sub(1, std::memory_order_relaxed);
  }
  visited_ = true;
}

void Port::unlock() {
  const bool busy = is_busy();
  has_work_.store(busy, std::memory_order_relaxed);
  // Also when the program polls: each message would rouse a thread that sleeps on the descriptor.
  const bool wake = unwatched_ && (busy || presence_.is_evident());
  if (wake) unwatched_ = false;
  mutex_.unlock();
  if (wake && !is_progress_thread) services->wake_now();
}

bool Port::begin_poll() {
  if (!is_progress_thread) {
    presence_.note_poll();
    polled_at_.store(Clock::now(), std::memory_order_relaxed);
  }
  // The mutex is not fair, and pollers would starve a thread that has something to send.
  if (queued_for_lock_.load(std::memory_order_relaxed) != 0 || !mutex_.try_lock()) return false;
  if (!is_progress_thread) at_once_ = kSentAtOnce;
  return true;
}

// ---- Progress ----

bool Port::poll() {
  if (!begin_poll()) return false;
  const bool moved = advance();
  idle_polls_ = moved ? 0 : idle_polls_ + 1;
  const bool yields = idle_polls_ % kPollsBeforeYield == kPollsBeforeYield - 1;
  unlock();
  if (yields && !is_progress_thread) sched_yield();
  return moved;
}

void Port::keep_waiting(const char* function, const std::function<bool()>& holds) {
  unsigned idle_polls = 0;
  auto poll = [&] {
    if (begin_poll()) {
      const std::scoped_lock guard(std::adopt_lock, *this);
      const bool moved = advance();
      if (holds()) return SYSTOLE_MCA_DONE;
      if (moved) return SYSTOLE_MCA_MOVED;
    }
    if (++idle_polls > kPollsBeforeYield) sched_yield();
    return SYSTOLE_MCA_IDLE;
  };
  const systole_mca_wait_t wait{function, &poll, [](void* argument) {
                                  return or_fatal(*static_cast<decltype(poll)*>(argument));
                                }};
  unlock();
  services->wait(&wait);
  polled_at_.store({}, std::memory_order_relaxed);
  lock();
}

bool Port::advance() {
  bool moved = advance_links();
  moved |= worker_->poll();
  return advance_links() || moved;
}

bool Port::advance_links() {
  bool moved = false;
  size_t kept = 0;
  // By index: a message that arrives inside a send may add to the list.
  for (size_t i = 0; i < listed_.size(); ++i) {
    Link& link = *listed_[i];
    moved |= link.advance();
    link.is_listed = link.needs_advance();
    if (link.is_listed) listed_[kept++] = &link;
  }
  listed_.resize(kept);
  return moved;
}

void Port::hurry(Link& link) {
  if (!network.has_thread()) {
    link.send_batch();  // nothing else would, if the program made no further call
  } else if (link.is_gathering()) {
    link.is_backlogged() ? void(advance()) : link.send_batch();
  }
}

bool Port::arm() {
  const int descriptor = worker_->arm();
  if (descriptor == Worker::kBusy) services->wake_after(0);
  if (descriptor >= 0) services->wake_on(descriptor);
  return descriptor != Worker::kNoDescriptor;
}

// A program that is polling serves its peers sooner than the thread could, and each look takes it
// off its core. So the looks grow rarer while they find it polling, and more frequent when they
// find accesses that it has left waiting, as when it goes on to watch its memory with plain loads.
bool Port::attend() {
  is_progress_thread = true;
  const auto now = Clock::now();
  const bool is_present = presence_.holds(now);
  const auto is_wanted = [&] {
    return now - polled_at_.load(std::memory_order_relaxed) < kLongestGap ||
           queued_for_lock_.load(std::memory_order_relaxed) != 0;
  };
  const Clock::duration delay = network.traits.delay;
  const auto nap = [&](Clock::duration longest) {
    nap_ = std::min(nap_ + nap_ / 4, delay);
    wake_after(is_present && nap_ == delay ? presence_.next_look() - now : std::min(nap_, longest));
  };
  if (is_wanted() || !mutex_.try_lock()) {
    nap(is_present ? delay : 5 * kShortestNap);
    return false;
  }
  const std::scoped_lock guard(std::adopt_lock, mutex_);
  const uint64_t before = accesses;
  int rounds = 0;
  while (rounds < kRoundsInATurn && !is_wanted() && advance()) ++rounds;
  if (rounds == kRoundsInATurn) wake_after(0s);
  if (accesses != before || (rounds > 0 && !is_present))
    nap_ = std::max<Clock::duration>(is_present ? nap_ / 4 : 0s, kShortestNap);
  has_work_.store(is_busy(), std::memory_order_relaxed);
  const bool was_visited = std::exchange(visited_, false);
  unwatched_ = false;
  if ((is_present && nap_ > delay / 4) || !arm()) {
    // Without a descriptor a large transfer moves a fragment a poll, unseen.
    nap(unfinished != 0 ? 5 * kShortestNap : delay);
  } else if (was_visited || is_present || is_busy() || is_wanted()) {
    // While the program keeps coming, a timer costs less than being woken for each of its puts.
    wake_after(presence_.next_look() - now);
  } else {
    unwatched_ = true;
  }
  return rounds > 0;
}

// ---- Links ----

void Port::arrive(std::string_view message, void* ticket) {
  Envelope envelope{.pe = -1};
  if (message.size() >= sizeof envelope) envelope = take<Envelope>(message, -1);
  if (envelope.pe < 0 || envelope.pe >= services->job->n_pes || envelope.port > kMostWorkers)
    fatal("the network delivered a message that is from no PE of this job");
  ++arrivals;
  link_to(envelope.pe, envelope.port).arrive(envelope, message, ticket);
}

Link& Port::link_to(int pe, uint32_t port) {
  return links_.try_emplace(name_of(pe, port), *this, pe).first->second;
}

Link& Port::open(int pe) {
  Link& link = link_to(pe, 0);
  if (!link.has_connection()) {
    // The launcher may have to ask another host, and peers are served meanwhile.
    const bool has_address = !worker_->address().empty();
    unlock();
    const std::string address = has_address ? network.look_up(pe, "address") : "";
    lock();
    if (!link.has_connection()) link.connect(address);
  }
  recent_ = &link;
  return link;
}

// The heartbeats' own silence reports a loss of theirs.
void Port::lose(int pe, std::string_view why) {
  if (purpose_ != Purpose::kHeartbeats) network.lose(pe, why);
}

std::unique_ptr<Batch> Port::new_batch(Link& link) {
  if (spare_batches_.empty()) return std::make_unique<Batch>(link);
  std::unique_ptr<Batch> batch = std::move(spare_batches_.back());
  spare_batches_.pop_back();
  batch->link = &link;
  return batch;
}

void Port::recycle(std::unique_ptr<Batch> batch) {
  if (spare_batches_.size() < kSpareBatches) spare_batches_.push_back(std::move(batch));
}

}  // namespace systole::engine
