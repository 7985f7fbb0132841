// Command-line options. They need no job, so a program can read them before it starts one.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace app {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

struct Option {
  std::string flag;
  std::string takes;                          // for messages; empty if it takes no value
  std::function<bool(std::string_view)> set;  // false for a bad value
  bool may_lack_value = false;                // `set` then gets an empty one
};

Option number(const char* flag, uint64_t& target, uint64_t least = 0, uint64_t most = UINT64_MAX);
// Numbers from 1 to `most`, joined by x's. A single one stands for all.
Option extents(const char* flag, std::span<uint64_t> targets, uint64_t most);
Option choice(const char* flag, std::string& target, const std::vector<std::string>& choices);
Option file(const char* flag, std::string& target);
Option toggle(const char* flag, bool& target);

bool read_number(std::string_view text, uint64_t& target, uint64_t least, uint64_t most);

struct Reading {
  bool wants_help = false;
  std::string mistake;
};

// Takes `--flag value` and `--flag=value`. Stops at --help or at the first mistake.
Reading read_options(std::span<char*> arguments, const char* usage,
                     const std::vector<Option>& options);

}  // namespace app
