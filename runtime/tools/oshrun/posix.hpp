// Descriptors, errors and time, as every part of oshrun uses them.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <systole/private/descriptors.hpp>
#include <utility>
#include <vector>

#include "framework/util/text.hpp"
#include "runtime/tools/exec.hpp"

namespace systole::oshrun {

using Clock = std::chrono::steady_clock;
using Time = Clock::time_point;

// True once, when the time has come.
inline bool due(Time& time) {
  if (Clock::now() < time) return false;
  time = Time::max();
  return true;
}

// Exit statuses, as shells and timeout(1) use them.
constexpr int kTimedOut = 124;
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
constexpr int kSignalled = 128;

// Returns the result of a system call that succeeded. `action` completes "cannot ...".
template <typename Result>
Result checked(Result result, const char* action) {
  if (result >= 0) return result;
  const int error = errno;
  std::string message = std::string("cannot ") + action + ": " + std::strerror(error);
  if (error == EMFILE) message += "; raise `ulimit -n` or run fewer PEs";
  if (error == EAGAIN) message += "; raise `ulimit -u` or run fewer PEs";
  if (error == EFBIG) message += "; raise `ulimit -f`";
  throw Error(message);
}

struct Pipe {
  Fd read;
  Fd write;

  static Pipe open(int flags = 0) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC | flags), "create a pipe");
    return {.read = Fd(ends[0]), .write = Fd(ends[1])};
  }
};

// At most about `limit` bytes of a file; or nothing, with the reason in errno.
inline std::optional<std::string> read_all(const Fd& file, size_t limit) {
  std::string text;
  std::array<char, 4096> block{};
  while (text.size() < limit) {
    const ssize_t got = read(file.get(), block.data(), block.size());
    if (got < 0) return std::nullopt;
    if (got == 0) break;
    text.append(block.data(), static_cast<size_t>(got));
  }
  return text;
}

inline std::optional<std::string> read_file(const std::string& path, size_t limit = 1U << 22U) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file ? read_all(file, limit) : std::nullopt;
}

// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline void set_variable(const std::string& name, const std::string& value) {
  checked(setenv(name.c_str(), value.c_str(), 1), "set a variable");
}

// The names in the environment that start like this.
inline std::vector<std::string> variables_from(std::string_view prefix) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with(prefix)) names.emplace_back(text.substr(0, text.find('=')));
  }
  return names;
}

}  // namespace systole::oshrun
