#include "runtime/host/children.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "framework/diag/messages.hpp"
#include "framework/util/streams.hpp"

namespace systole {
namespace {

constexpr std::chrono::seconds kTimeForHelpers{10};

bool has_living_child() {
  pid_t reaped = 0;
  while ((reaped = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  return reaped == 0;
}

// Parents first, so that a shell is gone before it could report its child's death.
void list_descendants(pid_t process, std::vector<pid_t>& found) {
  std::error_code error;
  for (std::filesystem::directory_iterator thread(cat("/proc/", process, "/task"), error), end;
       thread != end; thread.increment(error)) {
    std::ifstream children(thread->path() / "children");
    for (pid_t child = 0; children >> child;) {
      found.push_back(child);
      list_descendants(child, found);
    }
  }
}

// Closes each descriptor, even a standard one, that is the standard input of a helper.
void end_helpers_input() {
  namespace fs = std::filesystem;
  std::vector<pid_t> helpers;
  list_descendants(getpid(), helpers);
  std::error_code error;
  std::set<fs::path> inputs;
  for (const pid_t helper : helpers)
    inputs.insert(fs::read_symlink(cat("/proc/", helper, "/fd/0"), error));
  const int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
  for (fs::directory_iterator fd("/proc/self/fd", error), end; fd != end; fd.increment(error)) {
    const fs::path file = fs::read_symlink(fd->path(), error);
    if (file.native().starts_with("pipe:") && inputs.contains(file))
      dup2(nothing, std::stoi(fd->path().filename()));
  }
  close(nothing);
}

}  // namespace

void await_helpers(int pe, Descriptors descriptors) {
  if (!has_living_child()) return;
  flush_streams_for_good();
  if (descriptors == Descriptors::kClose) closefrom(STDERR_FILENO + 1);
  const auto deadline = std::chrono::steady_clock::now() + kTimeForHelpers;
  while (has_living_child() && std::chrono::steady_clock::now() < deadline) {
    end_helpers_input();  // each time, as a helper may be just starting
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  std::vector<pid_t> left;
  list_descendants(getpid(), left);
  std::vector<std::string> names;
  for (const pid_t helper : left) {
    std::string name;
    std::getline(std::ifstream(cat("/proc/", helper, "/comm")), name);
    names.push_back(cat(name, " (", helper, ")"));
  }
  for (const pid_t helper : left) kill(helper, SIGKILL);
  if (names.empty()) return;
  say(cat("warning on PE ", pe, ": ended these processes, which still ran ",
          kTimeForHelpers.count(), " s after the PE: ", join(names)));
}

}  // namespace systole
