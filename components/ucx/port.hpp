// A worker with its links and its lock. The first port of a PE serves every peer, and carries the
// channel and most contexts; each of the others belongs to one context.
#pragma once

#include <mutex>
#include <unordered_map>

#include "link.hpp"
#include "thread.hpp"

namespace ucx {

class Network;

class Port : Pinned {
 public:
  Port(Network& owner, uint16_t index);
  ~Port();

  const Worker& worker() const { return worker_; }

  // ---- For the program's threads ----

  void lock();
  void unlock();

  // Without the lock. Whether anything moved.
  bool poll();
  // Relaxed: only a hint, and true for the thread that left the work.
  bool has_work() const { return has_work_.load(std::memory_order_relaxed); }

  // ---- With the lock, which these may give up for a while ----

  // The link to a peer's first port.
  Link& link(int pe) { return recent_ != nullptr && recent_->pe == pe ? *recent_ : open(pe); }
  // The same for an operation that fence orders and quiet completes.
  Link& link_for_access(int pe) {
    Link& to = link(pe);
    if (!to.listed_as_owing || to.fences != fences_) [[unlikely]]
      prepare(to);
    return to;
  }
  // After an operation that does not wait. `cost` is the memory that it holds until complete.
  void started(Link& link, size_t cost) {
    if (at_once_ != 0) {
      --at_once_;
      link.send_gathered();
    }
    pace(link, cost);
  }
  void pace(Link& link, size_t cost) {
    link.unpaced += cost;
    if (link.unpaced >= kPaceBytes) [[unlikely]]
      hold_back(link);
  }

  void fence();
  void quiet(int pe);
  void complete(Link& link, const char* function);
  bool settle();

  template <class Condition>
  void wait(const char* function, const Condition& holds) {
    if (!holds()) keep_waiting(function, std::cref(holds));
  }

  // ---- For links ----

  std::unique_ptr<Parcel> new_parcel(Link& link);
  void recycle(std::unique_ptr<Parcel> parcel);

  // ---- For the progress thread ----

  void attend(Alarm& alarm);

  Network& network;
  const uint16_t number;
  size_t unfinished = 0;  // operations that UCX has

 private:
  // A program that sends one flag and then computes should not wait for the timer, and one that
  // sends many should not pay for a message each. So this many go at once after each poll.
  static constexpr int kSentAtOnce = 2;
  // A link has at most twice this much unconfirmed, which bounds the buffers at both ends.
  static constexpr size_t kPaceBytes = size_t{2} << 20U;

  static ucs_status_t on_message(void* port, const void* header, size_t header_bytes, void* data,
                                 size_t bytes, const ucp_am_recv_param_t* params);
  static uint64_t name_of(int pe, uint16_t port) { return static_cast<uint64_t>(pe) << 16U | port; }

  Link& link_to(int pe, uint16_t port);
  Link& open(int pe);
  void prepare(Link& link);
  void hold_back(Link& link);
  void keep_waiting(const char* function, const std::function<bool()>& holds);
  bool begin_poll();
  bool advance();
  bool send_gathered();
  bool is_busy() const { return unfinished != 0 || !gathering_.empty(); }

  std::mutex mutex_;
  std::atomic<int> queued_for_lock_ = 0;
  std::atomic<bool> has_work_ = false;

  std::unordered_map<uint64_t, Link> links_;
  Link* recent_ = nullptr;
  std::vector<Link*> gathering_;
  std::vector<Link*> owing_;
  std::vector<std::unique_ptr<Parcel>> spare_parcels_;
  uint64_t fences_ = 0;
  bool owes_on_shared_ = false;
  int at_once_ = kSentAtOnce;

  // Between the program and the progress thread.
  std::atomic<unsigned> polls_ = 0;  // in this period
  bool visited_ = false;             // since the thread's last turn
  bool unwatched_ = false;           // the thread has no timer running for this port
  // The thread's own.
  Clock::time_point period_end_;
  bool polled_ = false;
  unsigned periods_polled_ = 0;  // in a row

  // Last, because it cancels operations as it goes.
  Worker worker_;
};

}  // namespace ucx
