#include "runtime/handles/requests.hpp"

#include <algorithm>
#include <utility>

#include "framework/channel/channel.hpp"
#include "framework/coll/describe.hpp"
#include "framework/diag/messages.hpp"

namespace systole {
namespace {

bool is_unfinished(const Request& request) {
  return request.state != Request::kFree && request.unfinished != 0;
}

// While base_check holds a collective back, its module has not seen it.
bool is_held_back(const Request& request) {
  return request.team->check && request.team->check->holds_back();
}

Description describe_request(void* argument) {
  Request& request = *static_cast<Request*>(argument);
  if (request.team == nullptr) return packet_text(request.packet);
  if (is_held_back(request)) return request.team->check->describe();
  for (systole_coll_request_t& piece : request.pieces) {
    if (__atomic_load_n(&piece.done, __ATOMIC_RELAXED) != 0) continue;  // only a hint
    return describe_collective(request.team->router->name, *request.module, piece);
  }
  return {};
}

}  // namespace

Request& Requests::create(const char* function, Layer layer, size_t parts) {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t shard = threads++ % ProgressThread::kShards;
  Request& request = pools_[shard].take();
  request.shard = shard;
  // Relaxed: other threads first see the request through a module's own synchronization.
  request.state.store(Request::kPending, std::memory_order_relaxed);
  request.unfinished.store(parts, std::memory_order_relaxed);
  request.owner = this;
  request.function = function;
  request.traced_since = trace_[layer].on() ? Trace::now() : 0;
  request.team = nullptr;
  request.is_receive = false;
  request.received = nullptr;
  request.sender = nullptr;
  progress_.thread.operation_begins(shard);
  return request;
}

void Requests::finish_part(Request& request) {
  // A packet has one part. Relaxed: the exchange of the state releases.
  if (request.team == nullptr) {
    request.unfinished.store(0, std::memory_order_relaxed);
  } else if (--request.unfinished != 0) {
    return;
  }
  if (request.traced_since != 0) [[unlikely]] {
    request.owner->trace_.span(request.function, request.traced_since, Trace::now(),
                               Trace::kOverlapping);
  }
  if (request.received != nullptr) *request.received = request.packet.bytes;
  if (request.sender != nullptr) *request.sender = request.senders->rank_of(request.packet.peer);
  if (request.team != nullptr) --request.team->in_flight;
  request.owner->progress_.thread.operation_ends(request.shard);
  // After a successful exchange the owner may reuse the request at once.
  if (auto was = Request::kPending; !request.state.compare_exchange_strong(was, Request::kDone)) {
    request.owner->make_due(request);
  }
}

Request& Requests::get(const char* function, systole_request_t handle) {
  if (reinterpret_cast<uintptr_t>(handle) < kFirstObjectHandle || handle->state == Request::kFree ||
      handle->state == Request::kHandedOver) {
    fail(function, "request ", handle, " is already complete, or was given a callback");
  }
  return *handle;
}

void Requests::release(Request& request) {
  request.watch.reset();
  // Relaxed: the pool's lock orders it before the next use.
  request.state.store(Request::kFree, std::memory_order_relaxed);
  pools_[request.shard].give(request);
}

bool Requests::test(Request& request) {
  if (request.state != Request::kDone) progress_.poll();
  if (request.state != Request::kDone) {
    // A program may give up on a packet, but a collective has to complete.
    if (request.team != nullptr && progress_.watches_departures()) {
      if (!request.watch)
        request.watch =
            std::make_unique<DepartureWatch>(*progress_.boot, false, progress_.time_in_flight);
      request.watch->check({request.function, &request, awaits}, progress_.is_settled());
    } else {
      request.watch.reset();
    }
    return false;
  }
  release(request);
  return true;
}

int Requests::awaits(void* argument, int pe) {
  Request& request = *static_cast<Request*>(argument);
  if (request.team == nullptr)
    return __atomic_load_n(&request.packet.peer, __ATOMIC_RELAXED) == pe ? 1 : 0;
  if (is_held_back(request)) return request.team->check->awaits(pe) ? 1 : 0;
  return std::ranges::any_of(request.pieces, [&](systole_coll_request_t& piece) {
    return request.module->awaits != nullptr &&
           __atomic_load_n(&piece.done, __ATOMIC_RELAXED) == 0 &&
           request.module->awaits(&piece, pe) != 0;
  });
}

void Requests::wait(Request& request) {
  const TraceSpan span(trace_[request.team != nullptr ? Layer::kCollectives : Layer::kPackets],
                       "systole_wait");
  Waiter waiter(progress_, {request.function, &request, awaits, describe_request});
  while (request.state != Request::kDone) waiter.after_poll(progress_.run());
  release(request);
}

void Requests::withdraw(Request& request) {
  progress_.thread.operation_ends(request.shard);
  release(request);
}

void Requests::hand_over(Request& request, void (*callback)(void*), void* argument) {
  request.callback = callback;
  request.argument = argument;
  if (request.state.exchange(Request::kHandedOver) == Request::kDone) make_due(request);
}

void Requests::make_due(Request& request) {
  const std::scoped_lock lock(due_mutex_);
  due_.push_back(&request);
  any_due_ = true;
}

bool Requests::run_callbacks() {
  // Relaxed: only a hint; the lock orders the rest.
  if (!any_due_.load(std::memory_order_relaxed)) return false;
  // A callback that polls must not run the next one inside itself, and so on down the stack.
  thread_local bool inside = false;
  if (NoCallbacks::here() || std::exchange(inside, true)) return false;
  std::unique_lock lock(due_mutex_);
  // Only those due now: a chain of callbacks must not keep the caller here.
  for (size_t left = due_.size(); left > 0 && !due_.empty(); --left) {
    Request& request = *due_.front();
    due_.pop_front();
    any_due_ = !due_.empty();
    ++callbacks_run_;
    lock.unlock();
    const auto callback = request.callback;
    void* argument = request.argument;
    release(request);
    callback(argument);
    lock.lock();
  }
  inside = false;
  return true;
}

void Requests::drain() {
  // Callbacks start more, in any place of the pool, so go round until a round finds nothing.
  for (bool again = true; again;) {
    again = run_callbacks();
    for (Shard& pool : pools_) {
      for (size_t i = 0; i < pool.all().size(); ++i) {
        Request& request = pool.all()[i];
        Waiter waiter(progress_, {request.function, &request, awaits, describe_request});
        while (is_unfinished(request) && request.team != nullptr) {
          again = true;
          waiter.after_poll(progress_.run());
        }
      }
    }
  }
}

const Request* Requests::find(bool (*holds)(const Request&)) {
  for (Shard& pool : pools_) {
    if (const auto found = std::ranges::find_if(pool.all(), holds); found != pool.all().end())
      return &*found;
  }
  return nullptr;
}

bool Requests::any_listening() {
  return find([](const Request& it) { return it.state == Request::kHandedOver; }) != nullptr;
}

const Request* Requests::any_unfinished() { return find(is_unfinished); }

}  // namespace systole
