// A worker with its links and its lock. The first port of a PE serves every peer, and carries the
// channel and most contexts; each of the others belongs to one context, or to the heartbeats.
#pragma once

#include <mutex>
#include <systole/mca/support/presence.hpp>
#include <utility>

#include "network.hpp"
#include "packets.hpp"

namespace systole::engine {

class Port final : public Inbox {
 public:
  Port(Network& owner, uint32_t index, Purpose purpose);
  ~Port();

  // False if the adapter had no worker for it.
  bool exists() const { return worker_ != nullptr; }
  Worker& worker() const { return *worker_; }

  // ---- Without the lock ----

  void lock();
  void unlock();
  // Whether anything moved.
  bool poll();
  // Relaxed: only a hint, and true for the thread that left the work.
  bool has_work() const { return has_work_.load(std::memory_order_relaxed); }
  // The progress thread's duty.
  bool attend();

  // ---- With the lock, which these may give up for a while (ordering.cpp) ----

  // The link to a peer's first port.
  Link& link(int pe) { return recent_ != nullptr && recent_->pe == pe ? *recent_ : open(pe); }
  // The same for an operation that fence orders and quiet completes.
  Link& link_for_access(int pe) {
    Link& to = link(pe);
    if (!to.is_listed_as_owing || to.fences != fences_) [[unlikely]]
      prepare(to);
    return to;
  }
  // Before an operation of so many bytes that does not wait: whether it should be sent at once.
  bool is_urgent(Link& link, size_t bytes) {
    const bool may_be_flag =
        std::exchange(link.has_new_fence, false) || (!link.is_gathering() && !link.is_streaming);
    return (at_once_ != 0 || may_be_flag) && spend_on(bytes);
  }
  // After it. `cost` is the memory that it holds until complete.
  void started(Link& link, bool is_urgent, size_t cost) {
    if (is_urgent) hurry(link);
    // A batch of its own that has to queue costs whole pages.
    link.unpaced += is_urgent && link.is_backlogged() ? std::max<size_t>(cost, 8192) : cost;
    if (link.unpaced >= kPaceBytes) [[unlikely]]
      hold_back(link);
  }
  void fence();
  void quiet(int pe);
  void await_signals(Link& link, const char* function);
  void complete(Link& link, const char* function);
  bool settle();

  template <class Condition>
  void wait(const char* function, const Condition& holds) {
    if (!holds()) keep_waiting(function, std::cref(holds));
  }

  // ---- With the lock ----

  void arrive(std::string_view message, void* ticket) override;
  Link& link_to(int pe, uint32_t port);
  bool advance();
  // Sends what the link has gathered, if it can.
  void hurry(Link& link);
  void list(Link& link) {
    if (!std::exchange(link.is_listed, true)) listed_.push_back(&link);
  }
  std::unique_ptr<Batch> new_batch(Link& link);
  void recycle(std::unique_ptr<Batch> batch);
  void lose(int pe, std::string_view why);
  // Asks to wake the progress thread when there is more to do. False without a descriptor.
  bool arm();

  Network& network;
  const uint32_t number;
  Packets packets;
  Registry registry;
  size_t unfinished = 0;  // operations that the adapter has
  uint64_t arrivals = 0;
  uint64_t accesses = 0;  // of peers to this PE's memory, which the program does not wait for
  // While a link sends or serves: an adapter may deliver a message inside any of its calls.
  bool defers_arrivals = false;

 private:
  // A program that sends one flag and then computes should not wait for the timer, and one that
  // sends many should not pay for a message each. So this many go at once after each poll.
  static constexpr int kSentAtOnce = 2;
  // A link has at most twice this much unconfirmed, which bounds the buffers at both ends.
  static constexpr size_t kPaceBytes = size_t{2} << 20U;

  static constexpr std::chrono::microseconds kShortestNap{20};

  static uint64_t name_of(int pe, uint32_t port) { return static_cast<uint64_t>(pe) << 32U | port; }

  Link& open(int pe);
  void prepare(Link& link);
  bool spend_on(size_t bytes);
  void hold_back(Link& link);
  void keep_waiting(const char* function, const std::function<bool()>& holds);
  bool begin_poll();
  bool advance_links();
  bool is_busy() const { return unfinished != 0 || !listed_.empty(); }

  const Purpose purpose_;
  std::mutex mutex_;
  std::atomic<int> queued_for_lock_ = 0;
  std::atomic<bool> has_work_ = false;

  std::unique_ptr<Worker> worker_;
  std::map<uint64_t, Link> links_;  // a send may add one while they are walked
  Link* recent_ = nullptr;
  std::vector<Link*> listed_;
  std::vector<Link*> owing_;
  std::vector<std::unique_ptr<Batch>> spare_batches_;
  uint64_t fences_ = 0;
  bool owes_on_shared_ = false;
  int at_once_ = kSentAtOnce;
  Clock::time_point flags_paid_until_;
  unsigned idle_polls_ = 0;

  // Between the program and the progress thread.
  Presence presence_;
  bool visited_ = false;                        // since the thread's last turn
  bool unwatched_ = false;                      // the thread has no timer running for this port
  std::atomic<Clock::time_point> polled_at_{};  // relaxed: it only decides who does the work
  Clock::duration nap_ = kShortestNap;          // the thread's own
};

}  // namespace systole::engine
