// Copying the PEs' streams to one file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <thread>

#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

// The copying has a thread of its own, with blocking writes: a slow reader then slows the PEs
// down, as in any pipeline, but cannot keep oshrun from ending them. Making the file non-blocking
// instead would affect every other process that shares it.
class Forwarder {
 public:
  explicit Forwarder(int destination);
  Forwarder(const Forwarder&) = delete;
  Forwarder& operator=(const Forwarder&) = delete;
  ~Forwarder();

  bool to_terminal() const;

  // Before start().
  void add_source(Fd source, std::string tag);
  void start();

  // Copies what the sources hold now, then writes `last_words`. done_fd() then becomes readable.
  void finish(std::string last_words);
  int done_fd() const;
  bool done() const;

  uint64_t bytes_written() const;
  // Once done: the errno of the write that failed, or zero.
  int error() const;

  // If the destination is a pipe, lets it take more without its reader's help.
  void widen() const;

 private:
  struct State;

  // Shared, because a thread that is stuck in a write has to be left behind.
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace systole::oshrun
