// Taking apart what the user typed.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "framework/util/text_file.hpp"
#include "framework/util/values.hpp"
#include "runtime/tools/oshrun/posix.hpp"
#include "systole/private/launch.h"

namespace systole::oshrun {

inline std::string quote(std::string_view text) { return '\'' + std::string(text) + '\''; }

// `what` names the place where the number was given.
inline int parse_count(std::string_view text, const std::string& what, int least, int most) {
  const std::optional<int64_t> count = parse_integer(text);
  if (!count || *count < least || *count > most) {
    throw Error(what + " needs a number from " + std::to_string(least) + " to " +
                std::to_string(most) + ", not " + quote(excerpt(text)));
  }
  return static_cast<int>(*count);
}

inline std::string timed_out_text(std::chrono::duration<double> timeout) {
  std::array<char, 32> seconds{};
  std::snprintf(seconds.data(), seconds.size(), "%.10g", timeout.count());
  return std::string("the job timed out after ") + seconds.data() + " s (--timeout)";
}

}  // namespace systole::oshrun
