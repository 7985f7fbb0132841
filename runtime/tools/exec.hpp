// What the tools do before they run another program.
#pragma once

#include <systole/private/launch.h>
#include <systole/mca/support/launcher.hpp>

#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

namespace systole {

// It points into `command`.
inline std::vector<char*> argv_of(std::vector<std::string>& command) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

// In quotes, so that a shell reads it back as one word.
inline std::string for_shell(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

// If the tool runs inside a PE, or under a launcher, what it starts must not join that job.
inline void forget_launcher() {
  for (const auto& sign : support::launcher::kSigns) unsetenv(sign.first);
  for (const char* name : {SYSTOLE_LAUNCH_ENV_JOB, SYSTOLE_LAUNCH_ENV_SOCKET, SYSTOLE_LAUNCH_ENV_PE,
                           SYSTOLE_LAUNCH_ENV_N_PES, support::launcher::kOwnerVariable,
                           SYSTOLE_LAUNCH_ENV_USR1, "PMI_FD"}) {
    unsetenv(name);
  }
}

}  // namespace systole
