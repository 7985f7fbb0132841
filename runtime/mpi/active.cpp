// active-schedule.h: keeps the list and runs its hooks; the selected sched module moves the data.
#include <active-schedule.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <thread>
#include <utility>

#include "framework/diag/messages.hpp"
#include "runtime/mpi/selection.hpp"

namespace systole::active {
namespace {

bool mpi_is_running() {
  int started = 0;
  int finished = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&finished);
  return started != 0 && finished == 0;
}

template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param): as for fail
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const char* function, Parts... parts) {
  if (!mpi_is_running()) fail(function, parts...);
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::fflush(stdout);
  say(cat("error on rank ", rank, ": ", function, ": ", parts...));
  PMPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

[[gnu::cold]] std::string mpi_error_text(int code) {
  std::string text(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  PMPI_Error_string(code, text.data(), &length);
  text.resize(static_cast<size_t>(length));
  return text;
}

// The program sees only the base class.
class Item : public active_schedule_t {
 public:
  static Item* of(active_schedule_t* item) { return static_cast<Item*>(item); }

  Item(const char* function, const active_schedule_t& fields) : active_schedule_t(fields) {
    if (!mpi_is_running()) refuse(function, "called before MPI_Init or after MPI_Finalize");
    try {
      module_ = &selected_module();
    } catch (const std::exception& error) {
      refuse(function, error.what());
    }
    check_fields(function);
    // The caller may free a derived datatype. The copy lasts as long as the item, even if `type`
    // changes, since the program may have stored it elsewhere.
    if (!has_named_type(function)) {
      check(function, PMPI_Type_dup(type, &own_type_));
      type = own_type_;
    }
    plan(function);
  }
  ~Item() {
    // The program may have unlinked this item, and go on with the rest of the list.
    if (last_of_ != nullptr) last_of_->remember_last(*last_of_);
    remember_last(*this);
    // A static object may own the list, and MPI has then released everything itself.
    if (!mpi_is_running()) return;
    module_->destroy(&transfer_);
    if (own_type_ != MPI_DATATYPE_NULL) PMPI_Type_free(&own_type_);
  }
  Item(const Item&) = delete;
  Item& operator=(const Item&) = delete;

  Item* following() const { return of(next); }
  bool is_idle() const { return state_ == kIdle; }
  // Whether it is under way, and so small that MPI sends it without waiting for its receive.
  bool is_eager_send() const { return is_small_send_ && state_ == kStarted; }
  std::string describe() const {
    return cat(direction == ACTIVE_SCHEDULE_SEND ? "a send of " : "a receive of ", count,
               direction == ACTIVE_SCHEDULE_SEND ? " elements to rank " : " elements from rank ",
               peer);
  }

  void start(const char* function) {
    if (state_ != kIdle) refuse(function, "the schedule is still running; wait for it first");
    if (pre_function != nullptr) pre_function(pre_data);
    if (has_changed()) [[unlikely]] {
      check(function, module_->destroy(&transfer_));
      check_fields(function);
      plan(function);
    }
    check(function, module_->start(&transfer_));
    req = transfer_.request;
    state_ = kStarted;
  }

  // Whether its transfer is behind it.
  bool test(const char* function) {
    if (state_ == kStarted) {
      int done = 0;
      check(function, module_->test(&transfer_, &done));
      if (done != 0) state_ = kComplete;
    }
    return state_ == kComplete;
  }

  // After a hook has thrown, a wait also meets items that are finished, or were never started.
  void finish(const char* function) {
    if (state_ == kIdle) return;
    if (state_ == kStarted) check(function, module_->wait(&transfer_));
    state_ = kIdle;
    if (post_function != nullptr) post_function(post_data);
  }

  void append(Item& item) {
    Item* last = last_;
    while (last->next != nullptr) last = last->following();
    last->next = &item;
    remember_last(item);
    ++length;
  }

  void take_over_from(Item& old_head) {
    remember_last(*old_head.last_);
    length += old_head.length;
  }

  // These mean something only in a list's head.
  Item* untested = nullptr;  // in a run: the first item not known to be complete
  size_t length = 1;
  bool running = false;
  bool in_call = false;  // of start, wait or execute, so any other comes from a hook

 private:
  enum State : char { kIdle, kStarted, kComplete };

  void remember_last(Item& item) {
    if (last_ != this) last_->last_of_ = nullptr;
    if (&item != this && item.last_of_ != nullptr) item.last_of_->last_ = item.last_of_;
    last_ = &item;
    if (last_ != this) last_->last_of_ = this;
  }

  void check(const char* function, int code) const {
    if (code != MPI_SUCCESS) [[unlikely]]
      refuse(function, "MPI failed on ", describe(), ": ", mpi_error_text(code));
  }

  static systole_sched_kind_t kind_of(int direction) {
    return static_cast<systole_sched_kind_t>(direction);
  }
  static_assert(int{ACTIVE_SCHEDULE_SEND} == SYSTOLE_SCHED_SEND &&
                int{ACTIVE_SCHEDULE_RECV} == SYSTOLE_SCHED_RECV);

  bool has_changed() const {
    return addr != transfer_.buffer || count != transfer_.count || type != transfer_.type ||
           peer != transfer_.peer || comm != transfer_.comm || direction != transfer_.kind;
  }

  void check_fields(const char* function) const {
    if (direction != ACTIVE_SCHEDULE_SEND && direction != ACTIVE_SCHEDULE_RECV) {
      refuse(function, "the direction is ", direction,
             ", not ACTIVE_SCHEDULE_SEND or ACTIVE_SCHEDULE_RECV");
    }
    if (count < 0) refuse(function, "the count is ", count, ", and must not be negative");
    if (type == MPI_DATATYPE_NULL) refuse(function, "the datatype is MPI_DATATYPE_NULL");
    if (comm == MPI_COMM_NULL) refuse(function, "the communicator is MPI_COMM_NULL");
    int is_inter = 0;
    int size = 0;
    check(function, PMPI_Comm_test_inter(comm, &is_inter));
    check(function, (is_inter != 0 ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size));
    if (peer != MPI_PROC_NULL && (peer < 0 || peer >= size)) {
      refuse(function, "the peer ", peer, " is out of range: the communicator has ", size,
             " ranks");
    }
    // With a derived datatype, it is MPI_BOTTOM.
    if (addr == nullptr && count != 0 && peer != MPI_PROC_NULL && has_named_type(function)) {
      refuse(function, "the address is NULL");
    }
  }

  bool has_named_type(const char* function) const {
    int integers = 0;
    int addresses = 0;
    int types = 0;
    int combiner = 0;
    check(function, PMPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner));
    return combiner == MPI_COMBINER_NAMED;
  }

  void plan(const char* function) {
    transfer_ = {kind_of(direction), peer, comm, addr, type, count};
    check(function, module_->create(&transfer_));
    req = transfer_.request;
    MPI_Count size = 0;
    check(function, PMPI_Type_size_x(type, &size));
    is_small_send_ = direction == ACTIVE_SCHEDULE_SEND && size <= kSmall && size * count <= kSmall;
  }

  static constexpr MPI_Count kSmall = 4000;

  Item* last_ = this;  // of the list from here on, or one before it, from which to look for it
  Item* last_of_ = nullptr;  // the one other item whose last_ is this
  State state_ = kIdle;
  bool is_small_send_ = false;
  const systole_sched_mpi_module_t* module_ = nullptr;
  systole_sched_mpi_transfer_t transfer_{};
  MPI_Datatype own_type_ = MPI_DATATYPE_NULL;
};

// Open MPI takes quadratic time over the sends that it has to queue. So while a long list starts,
// small sends get time to leave. They do that whenever their peer is inside MPI, and in case it is
// not, the waiting stops at about what the queue would have cost.
class Pace {
 public:
  explicit Pace(Item& head) : lagging_(&head), length_(head.length) {}

  void after_start(const char* function) {
    if (++started_ <= kLag || lagging_ == nullptr) return;
    Item& item = *std::exchange(lagging_, lagging_->following());
    if (item.is_eager_send() && !item.test(function)) await(function, item);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr size_t kLag = 64;
  static constexpr size_t kMostCounted = 1 << 15;  // which makes a second

  void await(const char* function, Item& item) {
    const size_t left = std::min(length_ - std::min(length_, started_), kMostCounted);
    const Clock::time_point limit = Clock::now() + std::chrono::nanoseconds(left * left);
    while (!item.test(function)) {
      if (Clock::now() >= limit) {
        lagging_ = nullptr;
        return;
      }
      std::this_thread::yield();
    }
  }

  Item* lagging_;  // null once it has given up
  size_t length_;
  size_t started_ = 0;
};

// A call of start, wait or execute on a list that is not empty.
class Call {
 public:
  Call(const char* function, Item& head) : function_(function), head_(head) {
    if (head.in_call) refuse(function, "called by one of the schedule's own hooks");
    head.in_call = true;
  }
  ~Call() { head_.in_call = false; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Starts every item, and finishes the oldest whenever more than `depth` are in flight. Returns
  // the first that is unfinished.
  Item* start_all(size_t depth) const {
    head_.running = true;
    head_.untested = &head_;
    Item* oldest = &head_;
    size_t in_flight = 0;
    Pace pace(head_);
    for (Item* item = &head_; item != nullptr; item = item->following()) {
      item->start(function_);
      pace.after_start(function_);
      if (in_flight == depth) {
        oldest = finish(*oldest);
      } else {
        ++in_flight;
      }
    }
    return oldest;
  }

  void finish_from(Item* item) const {
    while (item != nullptr) item = finish(*item);
    head_.running = false;
  }

 private:
  Item* finish(Item& item) const {
    if (head_.untested == &item) head_.untested = item.following();
    item.finish(function_);
    return item.following();
  }

  const char* function_;
  Item& head_;
};

void check_idle(const char* function, const Item* head) {
  if (head != nullptr && head->running) {
    refuse(function, "the schedule is still running; wait for it first");
  }
}

Item* new_item(const char* function, active_schedule_t* schedule, const active_schedule_t& fields) {
  check_idle(function, Item::of(schedule));
  return new Item(function, fields);
}

}  // namespace
}  // namespace systole::active

using namespace systole::active;

active_schedule_t* active_schedule_append(active_schedule_t* schedule, MPI_Comm comm, int peer,
                                          int direction, void* addr, MPI_Datatype type, int count,
                                          active_function_pointer_t pre_function, void* pre_data,
                                          active_function_pointer_t post_function,
                                          void* post_data) {
  Item* item = new_item(__func__, schedule,
                        {nullptr, addr, type, comm, MPI_REQUEST_NULL, peer, direction, count,
                         pre_function, pre_data, post_function, post_data});
  if (schedule == nullptr) return item;
  Item::of(schedule)->append(*item);
  return schedule;
}

active_schedule_t* active_schedule_prepend(active_schedule_t* schedule, MPI_Comm comm, int peer,
                                           int direction, void* addr, MPI_Datatype type, int count,
                                           active_function_pointer_t pre_function, void* pre_data,
                                           active_function_pointer_t post_function,
                                           void* post_data) {
  Item* item = new_item(__func__, schedule,
                        {schedule, addr, type, comm, MPI_REQUEST_NULL, peer, direction, count,
                         pre_function, pre_data, post_function, post_data});
  if (schedule != nullptr) item->take_over_from(*Item::of(schedule));
  return item;
}

void active_schedule_start(active_schedule_t* schedule) {
  if (schedule != nullptr) Call(__func__, *Item::of(schedule)).start_all(SIZE_MAX);
}

void active_schedule_progress(active_schedule_t* schedule) {
  Item* head = Item::of(schedule);
  if (head == nullptr || !head->running) return;
  // One test that fails has moved all of MPI's transfers on.
  for (Item*& item = head->untested; item != nullptr && item->test(__func__);) {
    item = item->following();
  }
}

void active_schedule_wait(active_schedule_t* schedule) {
  Item* head = Item::of(schedule);
  if (head != nullptr && head->running) Call(__func__, *head).finish_from(head);
}

void active_schedule_execute(active_schedule_t* schedule, int depth) {
  if (depth < 0) refuse(__func__, "the depth is ", depth, ", and must not be negative");
  if (schedule == nullptr) return;
  const Call call(__func__, *Item::of(schedule));
  call.finish_from(call.start_all(static_cast<size_t>(depth)));
}

void active_schedule_free(active_schedule_t* schedule) {
  for (Item* item = Item::of(schedule); item != nullptr;) {
    if (!item->is_idle() || item->running) {
      refuse(__func__, "the schedule is still running: ", item->describe(), " is unfinished");
    }
    delete std::exchange(item, item->following());
  }
}
