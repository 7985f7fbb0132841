// A job in the words of another launcher.
#pragma once

#include "runtime/tools/oshrun/choice.hpp"
#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {

struct Launch {
  Launcher::Kind kind;
  Words command;
  Variables variables;                  // for the launcher's environment
  std::chrono::seconds peer_timeout{};  // zero unless oshrun is to watch for silent hosts
  Fd hostfile;                          // which the command names

  void add(const Words& more) { command.insert(command.end(), more.begin(), more.end()); }
  // The path of a file with this text. It lasts as long as the launch, and leaves nothing behind.
  std::string add_hostfile(std::string_view text);
};

// Also puts those of -x's variables that are meant for the launcher into this process's
// environment.
Launch launch_for(const Launcher& launcher, const Options& options, const Layout& layout);

// The variables of oshrun's environment that PEs need even if the launcher passes on no others.
Words variables_to_forward(const Options& options);

// Each adds its launcher's options and the program. What the user has set for the launcher stands,
// unless an option of oshrun's says otherwise.
void tell_open_mpi(Launch& launch, const Options& options, const Layout& layout);
void tell_srun(Launch& launch, const Options& options, const Layout& layout);
void tell_hydra(Launch& launch, const Options& options, const Layout& layout);

}  // namespace systole::oshrun
