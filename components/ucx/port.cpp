#include "port.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "network.hpp"

namespace ucx {
namespace {

constexpr std::chrono::milliseconds kPatienceAtClose{200};
constexpr size_t kSpareParcels = 16;
// With this many polls in a period, the program serves its peers faster than the thread could.
constexpr unsigned kPolling = 32;
// Each look takes the program off its core, so periods grow while it keeps polling.
constexpr unsigned kPeriodsPerStretch = 16;
constexpr unsigned kMostStretch = 4;
constexpr int kRoundsInATurn = 64;
// The runtime spins for a number of polls that suits loads from memory. Ours take a system call
// each, and the thread that we wait for may need this core.
constexpr int kPollsBeforeYield = 64;

}  // namespace

Port::Port(Network& owner, uint16_t index)
    : network(owner), number(index), worker_(owner.library(), guarded<on_message>, this) {}

// The endpoints go with the worker. Closing each would flush it, and UCX prints an error for that
// if the peer has closed first.
Port::~Port() {
  for (auto& [name, link] : links_) link.say_goodbye();
  for (const auto limit = Clock::now() + kPatienceAtClose;
       unfinished != 0 && Clock::now() < limit;) {
    if (ucp_worker_progress(worker_.get()) == 0) sched_yield();
  }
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
  const bool wake = unwatched_ && (busy || polls_.load(std::memory_order_relaxed) >= kPolling);
  if (wake) unwatched_ = false;
  mutex_.unlock();
  if (wake) network.wake();
}

bool Port::begin_poll() {
  polls_.fetch_add(1, std::memory_order_relaxed);
  // The mutex is not fair, and pollers would starve a thread that has something to send.
  if (queued_for_lock_.load(std::memory_order_relaxed) != 0 || !mutex_.try_lock()) return false;
  at_once_ = kSentAtOnce;
  return true;
}

// ---- Progress ----

bool Port::poll() {
  if (!begin_poll()) return false;
  const std::scoped_lock guard(std::adopt_lock, *this);
  return advance();
}

void Port::keep_waiting(const char* function, const std::function<bool()>& holds) {
  long idle_polls = 0;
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
  lock();
}

bool Port::advance() {
  bool moved = send_gathered();
  moved |= ucp_worker_progress(worker_.get()) != 0;
  return send_gathered() || moved;
}

bool Port::send_gathered() {
  bool sent = false;
  size_t kept = 0;
  // By index: a message to this PE is served inside the send, and may add to the list.
  for (size_t i = 0; i < gathering_.size(); ++i) {
    Link& link = *gathering_[i];
    link.send_gathered();
    link.listed_as_gathering = link.is_gathering();
    if (link.listed_as_gathering) {
      gathering_[kept++] = &link;
    } else {
      sent = true;
    }
  }
  gathering_.resize(kept);
  return sent;
}

void Port::attend(Alarm& alarm) {
  const auto now = Clock::now();
  if (now >= period_end_) {
    const auto stretch = [&] { return 1 + periods_polled_ / kPeriodsPerStretch; };
    polled_ = polls_.exchange(0, std::memory_order_relaxed) >= kPolling * stretch();
    periods_polled_ = polled_ ? periods_polled_ + (stretch() < kMostStretch ? 1 : 0) : 0;
    period_end_ = now + std::chrono::microseconds(settings().delay) * stretch();
  }
  const auto is_wanted = [&] {
    return polls_.load(std::memory_order_relaxed) >= kPolling ||
           queued_for_lock_.load(std::memory_order_relaxed) != 0;
  };
  if (polled_ || is_wanted() || !mutex_.try_lock()) {
    alarm.at(period_end_);
    return;
  }
  const std::scoped_lock guard(std::adopt_lock, mutex_);
  int rounds = 0;
  while (rounds < kRoundsInATurn && !is_wanted() && advance()) ++rounds;
  const ucs_status_t armed = ucp_worker_arm(worker_.get());
  if (armed != UCS_ERR_BUSY) check(armed, "ucp_worker_arm");
  if (armed == UCS_ERR_BUSY || rounds == kRoundsInATurn) alarm.at(now);
  alarm.on(worker_.descriptor());

  at_once_ = kSentAtOnce;
  has_work_.store(is_busy(), std::memory_order_relaxed);
  // While the program keeps coming, a timer costs less than being woken for each of its puts.
  unwatched_ = !std::exchange(visited_, false) && !is_busy() && !is_wanted();
  if (!unwatched_) alarm.at(period_end_);
}

ucs_status_t Port::on_message(void* port, const void* header, size_t header_bytes, void* data,
                              size_t bytes, const ucp_am_recv_param_t* params) {
  Envelope envelope{.pe = -1};
  if (header_bytes == sizeof envelope) std::memcpy(&envelope, header, sizeof envelope);
  if (envelope.pe < 0 || envelope.pe >= services->job->n_pes) {
    fatal("UCX delivered a message that is from no PE of this job");
  }
  const bool at_sender = (params->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
  Link& link = static_cast<Port*>(port)->link_to(envelope.pe, envelope.port);
  link.arrive(envelope, data, bytes, at_sender);
  return at_sender ? UCS_INPROGRESS : UCS_OK;
}

// ---- Links ----

Link& Port::link_to(int pe, uint16_t port) {
  return links_.try_emplace(name_of(pe, port), *this, pe).first->second;
}

Link& Port::open(int pe) {
  Link& link = link_to(pe, 0);
  if (!link.has_address()) {
    // The launcher may have to ask another host, and peers are served meanwhile.
    unlock();
    const std::string address = network.address_of(pe);
    lock();
    if (!link.has_address()) link.introduce(address);
  }
  recent_ = &link;
  return link;
}

std::unique_ptr<Parcel> Port::new_parcel(Link& link) {
  if (!std::exchange(link.listed_as_gathering, true)) gathering_.push_back(&link);
  if (spare_parcels_.empty()) return std::make_unique<Parcel>();
  std::unique_ptr<Parcel> parcel = std::move(spare_parcels_.back());
  spare_parcels_.pop_back();
  parcel->used = 0;
  return parcel;
}

void Port::recycle(std::unique_ptr<Parcel> parcel) {
  if (spare_parcels_.size() < kSpareParcels) spare_parcels_.push_back(std::move(parcel));
}

// ---- Ordering ----

void Port::prepare(Link& link) {
  if (!std::exchange(link.in_use, true)) link.shared = !network.carries_all_to(link.pe);
  if (const uint64_t fences = fences_; link.fences != fences) {
    // Messages keep their order. UCX's own operations keep none, short of completing.
    if (network.has_native()) complete(link, "shmem_fence");
    link.fences = std::max(link.fences, fences);
    link.fenced = true;
  }
  if (!std::exchange(link.listed_as_owing, true)) owing_.push_back(&link);
  owes_on_shared_ = owes_on_shared_ || link.shared;
}

void Port::hold_back(Link& link) {
  link.unpaced = 0;
  const Mark before = std::exchange(link.pace, link.mark());
  advance();
  wait("a put or get", [&] { return link.has_reached(before); });
}

// A link honours the fence at its next operation, but another component would not know to.
void Port::fence() {
  ++fences_;
  if (owes_on_shared_) quiet(-1);
}

void Port::complete(Link& link, const char* function) {
  const Mark mark = link.mark();
  wait(function, [&] { return link.has_reached(mark); });
}

bool Port::settle() {
  bool settled = true;
  for (auto& [name, link] : links_) settled = link.settle() && settled;
  return settled;
}

void Port::quiet(int pe) {
  if (pe >= 0) {
    const auto found = links_.find(name_of(pe, 0));
    if (found != links_.end()) complete(found->second, "shmem_pe_quiet");
    return;
  }
  // A copy, so that other threads' later operations do not prolong the wait.
  std::vector<std::pair<const Link*, Mark>> awaited;
  awaited.reserve(owing_.size());
  for (Link* link : owing_) awaited.emplace_back(link, link->mark());
  wait("shmem_quiet", [&] {
    while (!awaited.empty() && awaited.back().first->has_reached(awaited.back().second)) {
      awaited.pop_back();
    }
    return awaited.empty();
  });
  std::erase_if(owing_, [](Link* link) { return !(link->listed_as_owing = link->owes()); });
  owes_on_shared_ = std::ranges::any_of(owing_, &Link::shared);
}

}  // namespace ucx
