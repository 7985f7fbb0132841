// A job of three PEs in this process, each with an engine over the mock network. It plays the
// runtime's part, and knows the engine only by its components.
//
// Only one PE runs at a time. The others, the progress threads and the clock get their turns inside
// its waits, so a seed decides everything.
#pragma once

#include <systole/mca/channel.h>

#include "mock_network.hpp"

namespace mock {

systole_mca_component_t component_of(int pe, engine::Framework framework);

struct Modules {
  const systole_rma_module_t* rma;
  const systole_atomic_module_t* atomic;
  const systole_channel_module_t* channel;
};

class Job : engine::Pinned {
 public:
  static constexpr int kReadOnly = 1;  // a segment's number
  static constexpr size_t kReadOnlyBytes = 1 << 13;

  // Segment 0 has so many bytes, all zero.
  Job(Random& random, const Setup& setup, size_t bytes);
  ~Job();

  // The engine's calls are that PE's from here on.
  const Modules& as(int pe);
  std::string& memory(int pe) { return fabric.memory.at(pe); }
  const std::string& constants(int pe) const;
  // Bytes that differ from call to call.
  std::string noise(size_t bytes);

  // Lets some time pass: more and more while nothing moves.
  void step();
  void run_until(const char* what, const std::function<bool()>& holds);
  void run_for(Time time);
  // Runs until all components say that they are settled.
  void settle();

  // Inside `ending_of`: from here on a fatal error is no failure. The check runs at that error.
  void may_end(std::function<void()> check = [] {}) { at_end_ = std::move(check); }

  Fabric fabric;
  // Between the polls of a wait. It may act as any PE, and may itself wait.
  std::function<void()> meanwhile = [] {};

 private:
  struct Runtime;

  std::function<void()> at_end_;
  std::unique_ptr<Runtime> runtime_;
};

// Plays a job in a child process. Returns its fatal error, or nothing if it had none. Only REQUIRE
// counts in there, not CHECK.
std::string ending_of(const std::function<void()>& play);

}  // namespace mock
