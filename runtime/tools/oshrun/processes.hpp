// Finding the processes that belong to a job.
//
// The PEs stay in oshrun's process group, so that the terminal treats them as it treats any
// command. That group may hold the caller too, and parentage is lost when oshrun is killed, so
// neither identifies the job. Instead each PE carries a mark that all that it starts inherits.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace systole::oshrun {

// The mark is a random, huge value of RLIMIT_LOCKS, a limit that Linux keeps but does not enforce.
// It survives setsid, `env -i` and the closing of descriptors. Where that limit cannot be set, the
// job's variable in the environment serves instead.
class JobMark {
 public:
  explicit JobMark(const std::string& job_path);

  void put_on_self() const;
  bool is_on(pid_t pid) const;

 private:
  std::optional<rlimit> limit_;
  std::string variable_;
};

// Whether the signal is in a set that /proc/PID/status shows, such as "ShdPnd".
bool has_signal(pid_t pid, const std::string& set, int signal);

// How long the processes that a successful job leaves behind may go on.
constexpr std::chrono::seconds kTimeForHelpers{10};

struct Process {
  pid_t pid;
  pid_t parent;
  pid_t group;
};

// The message for those that have not finished by then.
std::string ended_helpers_text(const std::vector<Process>& helpers);

// The living processes that we may signal, at one moment. Reading them takes a pass over /proc,
// which a job that ends normally never needs.
class ProcessTable {
 public:
  ProcessTable();

  // The roots and their descendants.
  std::vector<Process> family(const std::vector<pid_t>& roots) const;
  // The family of the PEs and of all marked processes, without the keeper's. Parents come before
  // their children, so that a shell is gone before it could report its child's death.
  std::vector<Process> job(const JobMark& mark, std::vector<pid_t> pes, pid_t keeper) const;

 private:
  std::vector<Process> processes_;
};

}  // namespace systole::oshrun
