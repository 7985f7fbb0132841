#include "runtime/tools/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "framework/util/text.hpp"

namespace systole {

using namespace std::chrono_literals;

Child::Child(const std::function<void()>& body) {
  // If the caller's parent ignored it, children would leave no status.
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) == 0) pid_ = fork();
  if (pid_ < 0) throw Error(cat("cannot start a process: ", std::strerror(errno)));
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    body();
    std::fflush(nullptr);
    _exit(0);
  }
  close(ends[1]);
  output_ = ends[0];
}

Child::~Child() {
  if (pid_ > 0) finish();
  close(output_);
}

std::optional<std::string> Child::line(Clock::time_point deadline) {
  size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    if (at_end_) return std::nullopt;
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    if (left <= 0ms) {
      timed_out_ = true;
      return std::nullopt;
    }
    pollfd readable{output_, POLLIN, 0};
    if (poll(&readable, 1, static_cast<int>(std::min(left, 1000ms).count())) <= 0) continue;
    std::array<char, 4096> block{};
    const ssize_t got = read(output_, block.data(), block.size());
    if (got < 0 && errno == EINTR) continue;
    at_end_ = got <= 0;
    if (got > 0) unread_.append(block.data(), static_cast<size_t>(got));
    if (at_end_ && !unread_.empty()) unread_ += '\n';
  }
  std::string text = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return text;
}

int Child::finish() {
  if (!at_end_) {
    // A launcher needs a moment to end its job.
    kill(pid_, SIGTERM);
    for (const auto deadline = Clock::now() + 5s; line(deadline);) {
    }
    if (!at_end_) kill(pid_, SIGKILL);
  }
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = -1;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace systole
