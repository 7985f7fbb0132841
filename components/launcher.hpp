// What boot components can tell from the environment about the launcher that started the process.
#pragma once

#include <stdio_ext.h>
#include <systole/mca/launch.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <initializer_list>
#include <string>
#include <utility>

namespace launcher {

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline bool has_pmix_server() {
  return !variable("PMIX_RANK").empty() && !variable("PMIX_NAMESPACE").empty();
}

// Whether the process was started without a server, and its own MPI_Init has made one for it alone.
inline bool made_own_pmix_server() {
  std::ifstream at_start("/proc/self/environ");
  for (std::string entry; std::getline(at_start, entry, '\0');) {
    if (entry.starts_with("PMIX_RANK=")) return false;
  }
  return at_start.is_open() && variable("PMIX_RANK") == "0";
}

inline std::string pmix_identity() {
  return " " + variable("PMIX_RANK") + " " + variable("PMIX_NAMESPACE");
}

// The launcher's variables have to stay, for an MPI_Init that comes later.
inline void own_pmix_identity() {
  setenv(SYSTOLE_LAUNCH_ENV_OWNER, (std::to_string(getpid()) + pmix_identity()).c_str(), 1);
}

// Whether the launcher's variables were only inherited from a PE, which makes this a job of its
// own.
inline bool is_child_of_pe() {
  const std::string owner = variable(SYSTOLE_LAUNCH_ENV_OWNER);
  return has_pmix_server() && owner.ends_with(pmix_identity()) &&
         std::strtol(owner.c_str(), nullptr, 10) != getpid();
}

// "NAME=VALUE" if a launcher other than oshrun has started several processes; else empty.
inline std::string sign_of_other_launcher() {
  const std::initializer_list<std::pair<const char*, long>> signs =
      SYSTOLE_LAUNCH_FOREIGN_VARIABLES;
  for (const auto& [name, least] : signs) {
    const std::string value = variable(name);
    if (std::strtol(value.c_str(), nullptr, 10) >= least) return name + ("=" + value);
  }
  return {};
}

// Through a pipe, a PE's output would come late, and not at all if it crashed.
inline void write_stdout_by_lines() {
  if (__fbufsize(stdout) == 1 || __flbf(stdout) != 0) return;
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

}  // namespace launcher
