#include "runtime/tools/oshrun/processes.hpp"

#include <dirent.h>
#include <sys/random.h>

#include <csignal>
#include <map>
#include <memory>
#include <set>

#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

int to_int(std::string_view text) {
  int value = 0;
  std::from_chars(text.begin(), text.end(), value);
  return value;
}

std::optional<Process> read_process(pid_t pid) {
  const std::optional<std::string> stat = read_file("/proc/" + std::to_string(pid) + "/stat");
  if (!stat) return std::nullopt;
  // The fields that follow the program's name, which may itself hold any character.
  enum Field { kState, kParent, kGroup, kThreads = 17 };
  const auto fields = split(std::string_view(*stat).substr(stat->rfind(')') + 1), kBlanks);
  if (fields.size() <= kThreads) return std::nullopt;
  // A process shows as a zombie once its first thread is gone, though others may still run.
  const bool dead = fields[kState] == "Z" || fields[kState] == "X";
  if (dead && to_int(fields[kThreads]) <= 1) return std::nullopt;
  return Process{.pid = pid, .parent = to_int(fields[kParent]), .group = to_int(fields[kGroup])};
}

}  // namespace

JobMark::JobMark(const std::string& job_path) : variable_(SYSTOLE_LAUNCH_ENV_JOB "=" + job_path) {
  rlimit limit{};
  rlim_t random = 0;
  if (getrlimit(RLIMIT_LOCKS, &limit) == 0 && limit.rlim_max == RLIM_INFINITY &&
      setrlimit(RLIMIT_LOCKS, &limit) == 0 &&
      getrandom(&random, sizeof random, GRND_NONBLOCK) == sizeof random) {
    constexpr rlim_t kHuge = RLIM_INFINITY / 4;
    limit.rlim_cur = kHuge + random % kHuge;
    limit_ = limit;
  }
}

void JobMark::put_on_self() const {
  if (limit_) setrlimit(RLIMIT_LOCKS, &*limit_);
}

bool JobMark::is_on(pid_t pid) const {
  if (limit_) {
    rlimit theirs{};
    return prlimit(pid, RLIMIT_LOCKS, nullptr, &theirs) == 0 && theirs.rlim_cur == limit_->rlim_cur;
  }
  const std::string environment =
      '\0' + read_file("/proc/" + std::to_string(pid) + "/environ").value_or("");
  return environment.find('\0' + variable_ + '\0') != std::string::npos;
}

bool has_signal(pid_t pid, const std::string& set, int signal) {
  const std::string status = read_file("/proc/" + std::to_string(pid) + "/status").value_or("");
  const std::string label = "\n" + set + ":";
  const size_t at = status.find(label);
  if (at == std::string::npos) return false;
  return (std::strtoull(status.c_str() + at + label.size(), nullptr, 16) >> (signal - 1) & 1U) != 0;
}

std::string ended_helpers_text(const std::vector<Process>& helpers) {
  constexpr size_t kMostNamed = 16;
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(helpers.size(), kMostNamed); ++i) {
    const std::string name = read_file(cat("/proc/", helpers[i].pid, "/comm")).value_or("");
    names.push_back(cat(excerpt(name.substr(0, name.rfind('\n'))), " (", helpers[i].pid, ")"));
  }
  const size_t more = helpers.size() - names.size();
  return cat("ended these processes, which still ran ", kTimeForHelpers.count(),
             " s after the last PE: ", join(names), more != 0 ? cat(" and ", more, " more") : "");
}

ProcessTable::ProcessTable() {
  const auto close_folder = [](DIR* folder) { closedir(folder); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir("/proc"), close_folder);
  checked(folder ? 0 : -1, "list the processes in /proc");
  while (const dirent* entry = readdir(folder.get())) {
    const pid_t pid = to_int(entry->d_name);
    if (pid <= 0 || kill(pid, 0) != 0) continue;
    if (const std::optional<Process> process = read_process(pid)) processes_.push_back(*process);
  }
}

std::vector<Process> ProcessTable::family(const std::vector<pid_t>& roots) const {
  const std::set<pid_t> is_root(roots.begin(), roots.end());
  std::vector<Process> found;
  std::multimap<pid_t, Process> children;
  for (const Process& process : processes_) {
    if (is_root.contains(process.pid) && !is_root.contains(process.parent)) {
      found.push_back(process);
    } else {
      children.emplace(process.parent, process);
    }
  }
  for (size_t i = 0; i < found.size(); ++i) {
    while (auto child = children.extract(found[i].pid)) found.push_back(child.mapped());
  }
  return found;
}

std::vector<Process> ProcessTable::job(const JobMark& mark, std::vector<pid_t> pes,
                                       pid_t keeper) const {
  for (const Process& process : processes_) {
    if (process.pid != keeper && process.parent != keeper && mark.is_on(process.pid)) {
      pes.push_back(process.pid);
    }
  }
  return family(pes);
}

}  // namespace systole::oshrun
