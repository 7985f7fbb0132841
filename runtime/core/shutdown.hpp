// The steps by which the PEs agree that all communication is over.
#pragma once

#include "framework/channel/debug_messages.hpp"
#include "runtime/core/runtime.hpp"

namespace systole {

// For one thread, in the last finalize.
class Shutdown {
 public:
  Shutdown(Runtime& runtime, DebugMessages& messages) : runtime_(runtime), messages_(messages) {}

  // Collective: completes all operations, and returns when every PE has come. A PE that returns
  // from main does this first, and may still communicate afterwards, in its exit handlers.
  void arrive();
  // Collective: the same unless it has been done, and then every callback that can still run.
  void finish();
  // As in mca.h.
  bool all_have_met(uint32_t number);

 private:
  void complete_operations() const;
  bool any_yes(Vote& vote) const;
  void run_late_callbacks(uint64_t number);
  Vote& vote(uint64_t number, bool yes);

  Runtime& runtime_;
  DebugMessages& messages_;
  std::map<uint64_t, Vote> votes_;
};

}  // namespace systole
