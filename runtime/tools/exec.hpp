// What the tools do before they run another program.
#pragma once

#include <systole/mca/launch.h>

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

// If the tool runs inside a PE, or under a launcher, what it starts must not join that job.
inline void forget_launcher() {
  const std::initializer_list<std::pair<const char*, int>> signs = SYSTOLE_LAUNCH_FOREIGN_VARIABLES;
  for (const auto& sign : signs) unsetenv(sign.first);
  for (const char* name : {SYSTOLE_LAUNCH_ENV_JOB, SYSTOLE_LAUNCH_ENV_PE, SYSTOLE_LAUNCH_ENV_N_PES,
                           SYSTOLE_LAUNCH_ENV_OWNER, SYSTOLE_LAUNCH_ENV_USR1}) {
    unsetenv(name);
  }
}

}  // namespace systole
