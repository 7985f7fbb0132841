// Taking apart what the user typed.
#pragma once

#include <algorithm>
#include <charconv>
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

// `what` names the place where the number was given.
inline int parse_pe_count(std::string_view text, const std::string& what) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 1 || count > SYSTOLE_LAUNCH_MAX_PES) {
    throw Error(what + " needs a number of PEs from 1 to " +
                std::to_string(SYSTOLE_LAUNCH_MAX_PES) + ", not " + quote(text));
  }
  return count;
}

}  // namespace systole::oshrun
