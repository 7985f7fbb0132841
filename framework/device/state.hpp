// What is behind Devices, and behind the handles that users hold. Only its own files include this.
#pragma once

#include <deque>
#include <map>

#include "framework/base/stack.hpp"
#include "framework/device/devices.hpp"
#include "framework/device/memory_pool.hpp"
#include "framework/diag/messages.hpp"
#include "framework/diag/trace.hpp"
#include "framework/util/pool.hpp"

struct systole_stream {
  std::atomic<void*> handle = nullptr;  // the module's; null once destroyed
  int device = 0;
  std::atomic<size_t> holds = 0;  // one for the user, and one for each callback that has yet to run
  systole::Trace::Row row = 0;
};

struct systole_event {
  std::atomic<void*> handle = nullptr;
  int device = 0;
};

namespace systole {

// The module's object behind a user's handle.
template <class Object>
void* live_handle(const char* function, const char* what, const Object* object) {
  // Relaxed: whoever gave the caller the handle ordered its creation.
  void* handle = reinterpret_cast<uintptr_t>(object) < kFirstObjectHandle
                     ? nullptr
                     : object->handle.load(std::memory_order_relaxed);
  if (handle == nullptr) fail(function, what, " ", object, " does not exist, or was destroyed");
  return handle;
}

inline void* handle_of(const char* function, systole_stream_t stream) {
  return live_handle(function, "stream", stream);
}
inline void* handle_of(const char* function, systole_event_t event) {
  return live_handle(function, "event", event);
}

struct Devices::State {
  struct Callback {
    void* event;  // after the work that precedes it
    Function function;
    void* argument;
  };
  struct Mapping {
    char* base;
    bool atomics;
  };

  State(std::unique_ptr<Stack> chosen, int rank_on_host)
      : stack(std::move(chosen)),
        module(*stack->table<systole_device_module_t>(0)),
        name(stack->modules().back().component->name),
        count(module.count()),
        usual(rank_on_host % std::max(count, 1)) {
    if (count < 1) throw Error(cat("the device component ", name, " has ", count, " devices"));
    for (int device = SYSTOLE_DEVICE_PINNED; device < count; ++device) {
      pools.emplace_back(module, device);
    }
  }

  ~State() {
    for (const auto& [device, event] : spare_events) module.event_destroy(event);
    for (const auto& [stream, queue] : callbacks) {
      for (const Callback& callback : queue) module.event_destroy(callback.event);
    }
    for (const systole_event& event : events.all()) {
      if (event.handle != nullptr) module.event_destroy(event.handle);
    }
    for (const systole_stream& stream : streams.all()) {
      if (stream.handle != nullptr) module.stream_destroy(stream.handle);
    }
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  int checked(const char* function, int device) const {
    if (device < 0 || device >= count) {
      fail(function, "device ", device, " is out of range: the component ", name,
           " has devices 0 to ", count - 1);
    }
    return device;
  }
  MemoryPool& pool(int device) {
    return pools[static_cast<size_t>(device - SYSTOLE_DEVICE_PINNED)];
  }
  // Tells components apart, for processes of one host that chose differently.
  uint64_t identity() const { return std::hash<std::string>()(name) | 1U; }

  void let_go(systole_stream_t stream) {
    if (--stream->holds == 0) streams.give(*stream);
  }

  const std::unique_ptr<Stack> stack;
  const systole_device_module_t& module;
  const std::string name;  // of the module below any wrappers
  const int count;
  const int usual;  // for this PE, unless the program has chosen
  std::atomic<int> selected = -1;
  std::atomic<int> is_gpu = -1;  // not yet asked
  std::deque<MemoryPool> pools;

  std::once_flag guard_made;
  std::atomic<systole_guard_t*> guard = nullptr;

  std::mutex mappings_mutex;
  std::map<std::pair<int, std::string>, Mapping> mappings;

  std::mutex streams_mutex;  // over the list of all, and the end of each
  Pool<systole_stream> streams;
  size_t streams_named = 0;
  Pool<systole_event> events;

  // These wait for events, because a host function would stall its stream.
  std::mutex callbacks_mutex;
  std::map<systole_stream_t, std::deque<Callback>> callbacks;
  std::multimap<int, void*> spare_events;  // by device
  std::atomic<bool> any_callback = false;
  std::atomic<bool> calling = false;
};

}  // namespace systole
