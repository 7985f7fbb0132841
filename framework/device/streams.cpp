// Streams, their callbacks and events, and waiting for them.
#include <algorithm>

#include "framework/base/progress.hpp"
#include "framework/device/state.hpp"

namespace systole {
namespace {

thread_local bool inside_stream_callback = false;

}  // namespace

// ---- Streams ----

systole_stream_t Devices::create_stream(const char* function, int device, const std::string& name,
                                        bool is_urgent) {
  State& it = state();
  const auto create = is_urgent && it.module.stream_create_urgent != nullptr
                          ? it.module.stream_create_urgent
                          : it.module.stream_create;
  return add_stream(create(it.checked(function, device)), device, name);
}

systole_stream_t Devices::adopt_stream(const char* function, int device, void* native) {
  State& it = state();
  if (it.module.stream_adopt == nullptr)
    fail(function, "the component ", it.name, " has only streams from systole_stream_create");
  return add_stream(it.module.stream_adopt(it.checked(function, device), native), device, {});
}

systole_stream_t Devices::add_stream(void* handle, int device, const std::string& name) {
  State& it = state();
  const std::scoped_lock lock(it.streams_mutex);
  systole_stream& stream = it.streams.take();
  stream.device = device;
  stream.holds = 1;
  if (trace_.on()) {
    stream.row = trace_.row(
        cat("device ", device, " stream ", it.streams_named++, name.empty() ? "" : ": ", name));
  }
  stream.handle = handle;
  return &stream;
}

void Devices::destroy(const char* function, systole_stream_t stream) {
  State& it = state();
  void* handle = handle_of(function, stream);
  // So that drain waits for its work.
  if (!is_capturing(function, stream) && it.module.stream_query(handle) == 0)
    call_back(function, stream, [](void*) {}, nullptr);
  {
    const std::scoped_lock lock(it.streams_mutex);
    stream->handle = nullptr;
  }
  it.module.stream_destroy(handle);
  it.let_go(stream);
}

bool Devices::is_capturing(const char* function, systole_stream_t stream) {
  void* handle = handle_of(function, stream);
  return module().stream_is_capturing != nullptr && module().stream_is_capturing(handle) != 0;
}

int Devices::device_of(const char* function, systole_stream_t stream) {
  state();
  handle_of(function, stream);
  return stream->device;
}

void* Devices::native(const char* function, systole_stream_t stream) {
  const auto stream_native = module().stream_native;
  void* handle = handle_of(function, stream);
  return stream_native != nullptr ? stream_native(handle) : stream;
}

bool Devices::is_idle(const char* function, systole_stream_t stream) {
  return module().stream_query(handle_of(function, stream)) != 0;
}

bool Devices::test(const char* function, systole_stream_t stream) {
  check_guard();
  const bool idle = is_idle(function, stream);
  advance();
  return idle && stream->holds == 1;
}

void Devices::wait_for(const char* function, const std::function<bool()>& done) {
  if (inside_stream_callback) fail(function, "a stream's callback must not wait");
  Waiter waiter(progress_, {function});
  while (!done()) waiter.after_poll(progress_.run());
}

void Devices::wait(const char* function, systole_stream_t stream) {
  wait_for(function, [&] { return test(function, stream); });
}

bool Devices::at_work() const {
  if (!in_use()) return false;
  check_guard();
  State& it = *state_;
  const std::scoped_lock lock(it.streams_mutex);
  return std::ranges::any_of(it.streams.all(), [&](const systole_stream& stream) {
    if (stream.handle == nullptr) return stream.holds != 0;
    // A query would spoil the graph.
    if (it.module.stream_is_capturing != nullptr &&
        it.module.stream_is_capturing(stream.handle) != 0)
      return stream.holds != 1;
    return stream.holds != 1 || it.module.stream_query(stream.handle) == 0;
  });
}

void Devices::drain(const char* function) {
  wait_for(function, [&] { return !at_work(); });
}

// ---- Callbacks ----

void Devices::call_back(const char* function, systole_stream_t stream, Function callback,
                        void* argument) {
  State& it = state();
  void* handle = handle_of(function, stream);
  if (callback == nullptr) fail(function, "the callback is NULL");
  ++stream->holds;
  const std::scoped_lock lock(it.callbacks_mutex);
  const auto spare = it.spare_events.extract(stream->device);
  void* event = spare ? spare.mapped() : it.module.event_create(stream->device);
  it.module.event_record(event, handle);
  it.callbacks[stream].push_back({event, callback, argument});
  it.any_callback = true;
}

bool Devices::advance() {
  State& it = *state_;
  check_guard();
  const bool moved = it.module.base.progress != nullptr && it.module.base.progress() != 0;
  // Relaxed: only a hint; the lock orders the rest. Acquire and release pass on what callbacks did.
  if (!it.any_callback.load(std::memory_order_relaxed) ||
      it.calling.exchange(true, std::memory_order_acquire)) {
    return moved;
  }
  std::vector<std::pair<systole_stream_t, State::Callback>> due;
  {
    const std::scoped_lock lock(it.callbacks_mutex);
    for (auto& [stream, queue] : it.callbacks) {
      for (; !queue.empty() && it.module.event_query(queue.front().event) != 0; queue.pop_front()) {
        it.spare_events.emplace(stream->device, queue.front().event);
        due.emplace_back(stream, queue.front());
      }
    }
    std::erase_if(it.callbacks, [](const auto& entry) { return entry.second.empty(); });
    it.any_callback = !it.callbacks.empty();
  }
  inside_stream_callback = true;
  for (const auto& [stream, callback] : due) {
    callback.function(callback.argument);
    it.let_go(stream);
  }
  inside_stream_callback = false;
  it.calling.store(false, std::memory_order_release);
  return moved || !due.empty();
}

// ---- Events ----

systole_event_t Devices::create_event(const char* function, int device) {
  State& it = state();
  void* handle = it.module.event_create(it.checked(function, device));
  systole_event& event = it.events.take();
  event.device = device;
  event.handle = handle;
  return &event;
}

void Devices::destroy(const char* function, systole_event_t event) {
  State& it = state();
  it.module.event_destroy(handle_of(function, event));
  event->handle = nullptr;
  it.events.give(*event);
}

void Devices::record(const char* function, systole_event_t event, systole_stream_t stream) {
  const int device = device_of(function, stream);
  void* handle = handle_of(function, event);
  if (event->device != device) {
    fail(function, "the event belongs to device ", event->device, " and the stream to device ",
         device);
  }
  module().event_record(handle, stream->handle);
}

bool Devices::test(const char* function, systole_event_t event) {
  check_guard();
  return module().event_query(handle_of(function, event)) != 0;
}

void Devices::wait(const char* function, systole_event_t event) {
  wait_for(function, [&] { return test(function, event); });
}

void Devices::wait_event(const char* function, systole_stream_t stream, systole_event_t event) {
  module().stream_wait(handle_of(function, stream), handle_of(function, event));
}

}  // namespace systole
