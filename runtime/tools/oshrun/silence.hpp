// Notices that a host has stopped answering the launcher.
//
// mpirun cannot end a job until each of its daemons confirms, and TCP takes a quarter of an hour to
// give up on one that is cut off. The kernel's table of connections shows the silence much sooner.
#pragma once

#include <map>

#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

class SilenceWatch {
 public:
  explicit SilenceWatch(Clock::duration limit) : limit_(limit) {}

  // The address of a peer of the process that has owed an answer at every look for the whole limit.
  std::optional<std::string> look(pid_t pid);

 private:
  Clock::duration limit_;
  std::map<std::string, Time> silent_since_;  // by the socket's inode
};

}  // namespace systole::oshrun
