// A job in the words of another launcher.
#pragma once

#include "runtime/tools/oshrun/choice.hpp"
#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

struct Launch {
  Launcher::Kind kind;
  std::vector<std::string> command;
  std::vector<std::pair<std::string, std::string>> variables;  // for the launcher's environment
  std::chrono::seconds peer_timeout{};  // zero unless oshrun is to watch for silent hosts
  Fd hostfile;  // which the command names, if the hosts do not fit in an argument
};

Launch launch_for(const Launcher& launcher, const Options& options);

}  // namespace systole::oshrun
