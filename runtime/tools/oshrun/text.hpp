// Taking apart what the user typed.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tools/oshrun/posix.hpp"
#include "systole/mca/launch.h"

namespace systole::oshrun {

inline std::string quote(std::string_view text) { return '\'' + std::string(text) + '\''; }

// The pieces between separators, empty ones included.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find_first_of(separators, start), text.size());
    pieces.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

inline std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> pieces = split(text, " \t\r\n");
  std::erase(pieces, std::string_view());
  return pieces;
}

// For any launcher. oshrun itself starts at most SYSTOLE_LAUNCH_MAX_PES.
constexpr int kMostPes = 1 << 30;

// `what` names the place where the number was given.
inline int parse_pe_count(std::string_view text, const std::string& what) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 1 || count > kMostPes) {
    throw Error(what + " needs a number of PEs from 1 to " + std::to_string(kMostPes) + ", not " +
                quote(text));
  }
  return count;
}

inline std::string timed_out_text(std::chrono::duration<double> timeout) {
  std::array<char, 32> seconds{};
  std::snprintf(seconds.data(), seconds.size(), "%.10g", timeout.count());
  return std::string("the job timed out after ") + seconds.data() + " s (--timeout)";
}

}  // namespace systole::oshrun
