// The steps by which the PEs agree that all communication is over.
#pragma once

#include <thread>

#include "framework/channel/debug_messages.hpp"
#include "framework/device/devices.hpp"
#include "framework/modules.hpp"
#include "runtime/handles/contexts.hpp"
#include "runtime/handles/requests.hpp"

namespace systole {

// For one thread, in the last finalize.
class Shutdown {
 public:
  Shutdown(const Modules& modules, Progress& progress, Devices& devices, Requests& requests,
           Contexts& contexts, DebugMessages& messages)
      : modules_(modules),
        progress_(progress),
        devices_(devices),
        requests_(requests),
        contexts_(contexts),
        messages_(messages) {}

  void complete_operations() const;
  // Collective, after that: returns when every PE has come. A PE that returns from main may still
  // communicate afterwards, in its exit handlers.
  void arrive();
  // Collective, after that: completes operations again, and runs every callback that still can.
  void finish();
  // For the progress engine, from any thread.
  void advance() {
    // Relaxed: a thread finds its own id here only if it has stored it.
    const std::thread::id arriving = arriving_.load(std::memory_order_relaxed);
    if (arriving != std::thread::id() && arriving == std::this_thread::get_id())
      votes_.at(kArrivals).advance();
  }

 private:
  static constexpr uint64_t kArrivals = 0;  // the first vote

  void settle() const;
  bool any_yes(OrAllreduce& vote) const;
  void run_late_callbacks(uint64_t number);
  OrAllreduce& vote(uint64_t number, bool yes);

  const Modules& modules_;
  Progress& progress_;
  Devices& devices_;
  Requests& requests_;
  Contexts& contexts_;
  DebugMessages& messages_;
  std::map<uint64_t, OrAllreduce> votes_;
  std::atomic<std::thread::id> arriving_;
};

}  // namespace systole
