// The hang report that SIGUSR1 asks for, in a job on this host.
#pragma once

#include "runtime/tools/oshrun/control.hpp"

namespace systole::oshrun {

class HangReporter {
 public:
  explicit HangReporter(ControlBlock& control) : control_(control) {}

  void ask();
  // Call now and then. Returns the report once it is complete.
  std::optional<std::string> look();

 private:
  ControlBlock& control_;
  uint64_t topic_ = 0;
  std::vector<std::string> answers_;  // empty unless a report is being made
  Time deadline_;
};

}  // namespace systole::oshrun
