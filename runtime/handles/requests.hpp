// Nonblocking operations that users hold handles to.
#pragma once

#include <systole/mca/channel.h>
#include <systole/request.h>

#include "framework/diag/departure_watch.hpp"
#include "framework/diag/trace.hpp"
#include "runtime/handles/teams.hpp"

namespace systole {
class Requests;
}

// What systole_request_t points at.
struct systole_request {
  enum State { kFree, kPending, kHandedOver, kDone };

  std::atomic<State> state = kFree;
  std::atomic<size_t> unfinished = 0;  // of its parts
  systole::Requests* owner = nullptr;
  const char* function = nullptr;
  size_t shard = 0;
  uint64_t traced_since = 0;

  // A collective, in one piece or more ...
  systole::Team* team = nullptr;
  const systole_coll_module_t* module = nullptr;
  std::vector<systole_coll_request_t> pieces;
  std::vector<size_t> offsets;
  // ... or else a packet.
  systole_channel_request_t packet{};
  bool is_receive = false;
  size_t* received = nullptr;
  int* sender = nullptr;  // gets a rank of `senders`
  const systole::Team* senders = nullptr;

  std::unique_ptr<systole::DepartureWatch> watch;  // over a series of tests
  void (*callback)(void*) = nullptr;
  void* argument = nullptr;
};

namespace systole {

using Request = systole_request;

class Requests {
 public:
  Requests(const Progress& progress, const Traces& trace) : progress_(progress), trace_(trace) {}

  Request& create(const char* function, Layer layer, size_t parts);
  // From any thread, and from inside a module.
  static void finish_part(Request& request);

  // Ends the job unless the user still holds this handle.
  static Request& get(const char* function, systole_request_t handle);
  // The user gives the handle up with each of these, if test succeeds.
  bool test(Request& request);
  void wait(Request& request);
  // For one that its module has given back.
  void withdraw(Request& request);
  void hand_over(Request& request, void (*callback)(void*), void* argument);

  // Whether there were any.
  bool run_callbacks();

  uint64_t callbacks_run() const { return callbacks_run_; }

  // The rest only while no other thread calls the library.

  // Waits for all collectives, and runs the callbacks that are due.
  void drain();
  // Whether a packet with a callback is not complete.
  bool any_listening();
  // One that is not complete, or null.
  const Request* any_unfinished();

 private:
  static int awaits(void* argument, int pe);
  const Request* find(bool (*holds)(const Request&));
  void make_due(Request& request);
  void release(Request& request);

  const Progress& progress_;
  const Traces& trace_;
  struct alignas(128) Shard : Pool<Request> {};
  std::array<Shard, ProgressThread::kShards> pools_;
  std::mutex due_mutex_;
  std::deque<Request*> due_;
  std::atomic<bool> any_due_ = false;
  uint64_t callbacks_run_ = 0;  // under due_mutex_
};

}  // namespace systole
