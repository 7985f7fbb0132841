// Moves the data modules' work on: when the runtime asks, and from a thread while it does not.
#pragma once

#include <atomic>

#include "session.hpp"

namespace mpi {

class Engine {
 public:
  class Task {
   public:
    // With the lock held. Whether anything moved.
    virtual bool advance() = 0;

   protected:
    ~Task() = default;
  };

  Engine();

  // Whether an engine has, or would have, a thread.
  static bool expects_thread();
  bool has_thread() const { return ticker_.has_value(); }

  void add(Task& task);
  void remove(Task& task);

  // For when MPI serves peers inside any of its calls, unseen: waits then yield, but do not sleep.
  void stay_awake() { stays_awake_ = true; }

  // The same for this round only, from a task's `advance`: MPI moves large data a fragment a call.
  void note_stream() { is_streaming_.store(true, std::memory_order_relaxed); }

  bool poll();
  // The `progress` of every data module. The runtime calls them all in turn, and one is enough.
  template <const auto& kState>
  static int progress() {
    Engine& engine = *Shared<Engine>::peek();
    const void* driver = nullptr;
    // Relaxed: the address is only compared.
    if (engine.driver_.load(std::memory_order_relaxed) == nullptr) {
      engine.driver_.compare_exchange_strong(driver, &kState, std::memory_order_relaxed);
    }
    return engine.driver_.load(std::memory_order_relaxed) == &kState && engine.poll() ? 1 : 0;
  }

  Shared<Session> session;
  std::mutex lock;  // guards the state of all the data modules

 private:
  bool advance();
  std::chrono::microseconds tick();

  std::vector<Task*> tasks_;
  std::atomic<const void*> driver_ = nullptr;
  std::atomic<bool> polled_ = false;  // by the program, since the thread last looked
  std::atomic<unsigned> idle_polls_ = 0;
  std::atomic<bool> is_streaming_ = false;  // only a hint, so relaxed
  bool stays_awake_ = false;
  std::chrono::microseconds nap_{0};
  std::optional<Ticker> ticker_;
};

}  // namespace mpi
