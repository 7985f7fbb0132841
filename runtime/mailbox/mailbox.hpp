// One mailbox on one PE: it fills batches, sends them over the channels, and unpacks those that
// arrive. The dispatcher says when, and holds its lock for every call.
#pragma once

#include <systole/mailbox.h>

#include <deque>
#include <list>
#include <systole/mca/support/sched/inbox.hpp>

#include "runtime/core/runtime.hpp"
#include "runtime/mailbox/routes.hpp"

namespace systole::mailbox {

class Mailbox;
struct Outlet;
struct Inlet;

// A packet's buffer, with its request.
struct Batch {
  enum Kind : uint8_t {
    kItems,
    kProbe  // a PE's number, which follows a chain of PEs that wait for each other
  };

  systole_channel_request_t request{};
  Batch* next = nullptr;  // in the inbox
  Kind kind = kItems;
  bool has_arrived = false;
  Outlet* outlet = nullptr;  // one of these two, or none once the mailbox is gone
  Inlet* inlet = nullptr;
  char* data = nullptr;  // in shared memory, or in `own`
  std::unique_ptr<char[]> own;
  int prober = 0;
};

struct Outlet {
  Mailbox* mailbox;
  int pe;
  bool is_local;
  bool is_labelled;
  systole_mailbox_lane_t* lane;
  systole_mailbox_lane_t relay{};  // the lane, if it is labelled
  Batch* filling = nullptr;
  bool is_listed = false;  // among the open ones
  size_t in_flight = 0;
};

struct Inlet {
  Mailbox* mailbox;
  int pe;
  bool is_local;
  bool is_labelled;
  bool is_listed = false;   // among the ready ones
  bool produces = false;    // handling its items has filled a batch
  size_t handled = 0;       // bytes of the oldest batch
  std::list<Batch*> queue;  // receives in the order posted, or this PE's batches to itself
  Batch* probe = nullptr;
  std::vector<char> parts;  // of an item that began in an earlier batch
};

// What the mailboxes of a PE share.
struct Traffic {
  // An outlet may have this many batches in flight before its sender waits.
  static constexpr size_t kWindow = 4;

  bool is_over_allowance() const { return excess > allowance; }
  bool holds_back(const Inlet& inlet) const { return inlet.produces && is_over_allowance(); }

  support::Inbox<Batch> complete;
  std::deque<Inlet*> ready;
  uint64_t sealed = 0;  // batches
  size_t allowance = 0;
  size_t excess = 0;  // bytes in flight beyond the windows
  // Receives that a channel could not cancel. They must outlive its module.
  std::vector<std::unique_ptr<Batch>> abandoned;
};

class Mailbox : public systole_mailbox {
 public:
  struct Handler {
    systole_mailbox_handler_t function;
    void* user;
  };

  Mailbox(Runtime& runtime, Team& team, Traffic& traffic, size_t size, Handler handler);
  ~Mailbox();
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;

  // Ends the job if the team has been destroyed.
  Team& team(const char* function) const;
  bool belongs_to(const Team& team) const { return team.view.id == team_id_; }

  // Adds an item. Whether that sent a batch.
  bool append(int rank, const void* item, size_t bytes);
  // Sends the batches that are not full, where nothing else is in flight. Whether there were any.
  bool flush();
  void send_probe(Outlet& outlet, int prober);

  // For a batch from the inbox.
  void on_sent(Batch& batch);
  void on_probe(Batch& batch);
  // Handles an inlet's oldest batch, as far as the allowance lets it, unless that is from a later
  // phase. Whether it did any.
  bool handle_next(Inlet& inlet);

  bool is_idle() const { return open_.empty() && in_flight_ == 0; }
  Outlet& fullest();
  // Ends the job if items have been sent here or from here, and no drain has followed.
  void check_drained(const char* function) const;
  void note_drained() { is_drained_ = true; }
  // Frees the batches that a burst of handlers' items took.
  void trim();
  // Gives up all that belongs to the runtime.
  void close();

 private:
  void connect();
  size_t capacity(bool is_local) const { return is_local ? local_capacity_ : remote_capacity_; }
  Batch& new_batch();
  void delete_batch(Batch& batch);
  void start(Batch& batch, int pe, size_t bytes);
  void post(Inlet& inlet, Batch::Kind kind, Batch& batch);
  void give_back(Batch& batch, bool is_local);

  void open(Outlet& outlet);
  void seal(Outlet& outlet);
  void append_framed(Outlet& outlet, int rank, std::string_view item);
  // Each takes some records, and returns their size.
  size_t unpack(Inlet& inlet, std::string_view records);
  size_t unpack_framed(Inlet& inlet, std::string_view records);

  Runtime& runtime_;
  Team& team_;
  const uint64_t team_id_;
  const int rank_;
  const uint64_t context_;
  Traffic& traffic_;
  const Handler handler_;
  size_t local_capacity_ = 0;
  size_t remote_capacity_ = 0;
  bool is_framed_ = false;  // each item has a header, and may span batches

  std::vector<Outlet> outlets_;
  // By rank.
  std::vector<size_t> outlet_of_;
  std::vector<systole_mailbox_lane_t> lanes_;
  std::vector<systole_mailbox_lane_t*> relays_;
  std::vector<Inlet> inlets_;
  Inlet* own_inlet_ = nullptr;
  std::vector<Outlet*> open_;
  size_t in_flight_ = 0;
  bool is_drained_ = true;

  std::unordered_map<Batch*, std::unique_ptr<Batch>> batches_;
  std::array<std::vector<Batch*>, 2> spare_;  // by whether they are for this host
  size_t may_share_ = 0;                      // batches that may yet lie in shared memory
};

}  // namespace systole::mailbox
