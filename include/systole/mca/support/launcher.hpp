// What boot components can tell from the environment about the launcher that started the process.
#pragma once

#include <dlfcn.h>
#include <stdio_ext.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

namespace systole::support::launcher {

// Set by a PE that another launcher started, to tell the programs that it runs that they are not
// PEs of that job. The value is "PID PMIX_RANK PMIX_NAMESPACE PMI_RANK PMI_FD".
constexpr const char* kOwnerVariable = "SYSTOLE_PMIX_OWNER";

// Signs of other launchers: a variable, and the least value that means a job of several processes.
// oshrun hides these from its own PEs, so one that is set comes from a launcher that it started.
constexpr auto kSigns = std::to_array<std::pair<const char*, long>>({{"OMPI_COMM_WORLD_SIZE", 2},
                                                                     {"PMI_SIZE", 2},
                                                                     {"SLURM_STEP_NUM_TASKS", 2},
                                                                     {"MV2_COMM_WORLD_SIZE", 2},
                                                                     {"PMIX_RANK", 1},
                                                                     {"PMI_RANK", 1},
                                                                     {"PMI_ID", 1},
                                                                     {"PALS_RANKID", 1},
                                                                     {"ALPS_APP_PE", 1}});

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

inline bool has_pmix_server() {
  return !variable("PMIX_RANK").empty() && !variable("PMIX_NAMESPACE").empty();
}

// Whether the process, as /proc names it, had the variable from its start.
inline bool started_with(const std::string& process, const std::string& name) {
  std::ifstream at_start("/proc/" + process + "/environ");
  for (std::string entry; std::getline(at_start, entry, '\0');) {
    if (entry.starts_with(name + "=")) return true;
  }
  return false;
}

// Whether the process was started without a server, and its own MPI_Init has made one for it alone.
inline bool made_own_pmix_server() {
  return variable("PMIX_RANK") == "0" && access("/proc/self/environ", R_OK) == 0 &&
         !started_with("self", "PMIX_RANK");
}

inline std::string pmix_identity() {
  return " " + variable("PMIX_RANK") + " " + variable("PMIX_NAMESPACE") + " " +
         variable("PMI_RANK") + " " + variable("PMI_FD");
}

// The launcher's variables have to stay, for an MPI_Init that comes later.
inline void own_pmix_identity() {
  setenv(kOwnerVariable, (std::to_string(getpid()) + pmix_identity()).c_str(), 1);
}

// Whether the launcher's variables were only inherited from a PE, so that this is a separate job.
inline bool is_child_of_pe() {
  const std::string owner = variable(kOwnerVariable);
  return owner.ends_with(pmix_identity()) && std::strtol(owner.c_str(), nullptr, 10) != getpid();
}

// "NAME=VALUE" if a launcher other than oshrun has started several processes; else empty.
inline std::string sign_of_other_launcher() {
  for (const auto& [name, least] : kSigns) {
    const std::string value = variable(name);
    if (std::strtol(value.c_str(), nullptr, 10) >= least) return name + ("=" + value);
  }
  return {};
}

// Whether srun started this process itself, and not the daemon of another launcher.
inline bool is_srun() {
  return !variable("SLURM_STEP_ID").empty() && variable("OMPI_COMM_WORLD_SIZE").empty() &&
         variable("MPI_LOCALNRANKS").empty();
}

// Whether another launcher started this very process, as one of several. One that a script runs may
// be followed by another with the same rank.
inline bool is_task() {
  if (sign_of_other_launcher().empty() || is_child_of_pe()) return false;
  const std::string parent = std::to_string(getppid());
  if (started_with(parent, "PMIX_RANK") || started_with(parent, "PMI_RANK")) return false;
  return is_srun() ? variable("SLURM_TASK_PID") == std::to_string(getpid()) : getpgrp() == getpid();
}

// Whoever has connected to it, such as MPI. Slurm kills a job in which a PE exits without this.
inline void leave_pmix_server() {
  void* library = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  const auto is_connected = reinterpret_cast<int (*)()>(dlsym(library, "PMIx_Initialized"));
  const auto finalize = reinterpret_cast<int (*)(void*, size_t)>(dlsym(library, "PMIx_Finalize"));
  while (is_connected() != 0 && finalize(nullptr, 0) == 0) {
  }
}

// For a PE that has taken the one connection to its PMI server.
inline void hide_pmi_server() {
  for (const char* name : {"PMI_FD", "PMI_RANK", "PMI_SIZE"}) unsetenv(name);
  own_pmix_identity();
}

// Through a pipe, a PE's output would come late, and not at all if it crashed.
inline void write_stdout_by_lines() {
  if (__fbufsize(stdout) == 1 || __flbf(stdout) != 0) return;
  std::fflush(stdout);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

}  // namespace systole::support::launcher
