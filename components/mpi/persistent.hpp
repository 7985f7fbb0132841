// The items of a list as MPI's persistent requests, with their layouts as datatypes.
#pragma once

#include <systole/mca/sched.h>

#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "session.hpp"

namespace mpi {

// All lists share a private communicator. Each receives under a tag that no other live list of its
// PE has, and tells its senders.
class ListTags {
 public:
  int take();
  void give_back(int tag);

  const std::shared_ptr<const Session> session = Session::share();
  const Comm comm = Comm::duplicate(session->comm);

 private:
  std::mutex mutex_;
  std::vector<int> unused_;
  int64_t made_ = 0;
};

// The Carrier of sched/list.hpp. It takes every item whose two ends are in host memory.
class Persistent : Pinned {
 public:
  Persistent(const systole_sched_list_t& list, std::span<const systole_sched_item_t> items,
             ListTags& tags);
  ~Persistent();

  bool takes(size_t item) const { return requests_[item] != MPI_REQUEST_NULL; }
  void start(size_t first, size_t count);
  bool advance(std::vector<size_t>& complete);

 private:
  // The sends to one peer. Open MPI takes quadratic time over those that it has to queue, so only a
  // few are posted at once. That holds nothing up: the peer starts its receives in the same order.
  struct Outbox {
    std::vector<size_t> items;
    size_t oldest = 0;  // these three index `items`
    size_t posted = 0;
    size_t started = 0;
    size_t completed = 0;  // in all runs
  };
  struct Entry {
    int peer;
    size_t bytes;
    bool in_flight;
    Outbox* outbox;  // of a send
  };

  void post(size_t item);
  void post_from(Outbox& outbox);
  void test_from(size_t first, std::vector<size_t>& complete);

  ListTags& tags_;
  const int tag_;
  std::vector<MPI_Request> requests_;
  std::vector<Entry> entries_;
  std::map<int, Outbox> outboxes_;   // by peer
  std::vector<Outbox*> backlogged_;  // those that hold started items back

  size_t oldest_ = 0;  // in flight
  size_t started_ = 0;
  size_t roving_ = 0;

  size_t bytes_in_flight_ = 0;
  unsigned idle_polls_ = 0;
};

}  // namespace mpi
