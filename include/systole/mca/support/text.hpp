// Building and taking apart texts, and the one exception that Systole's own code throws.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace systole::support {

// A problem that the user can mend. The text names its cause. None may leave a module's function.
struct Error : std::runtime_error {
  explicit Error(const std::string& text, int status = 1) : runtime_error(text), status(status) {}

  int status;  // for a tool to exit with
};

// Concatenates texts, numbers and addresses.
template <class... Pieces>
std::string cat(const Pieces&... parts) {
  std::string text;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part> || std::is_enum_v<Part>) {
      text += std::to_string(part);
    } else if constexpr (std::is_convertible_v<Part, std::string_view>) {
      text += part;
    } else {
      const volatile void* address = part;
      std::array<char, 24> digits{"NULL"};
      if (address != nullptr) std::snprintf(digits.data(), digits.size(), "%p", address);
      text += digits.data();
    }
  };
  (append(parts), ...);
  return text;
}

inline std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ") {
  std::string text;
  for (const std::string& part : parts) text.append(&part != parts.data() ? separator : "") += part;
  return text;
}

constexpr std::string_view kBlanks = " \t\r\n\f\v";

inline std::string_view trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

enum class Parts { kTrimmed, kAsTheyAre };

// The parts between any of the separators. Unless told otherwise it trims them, and drops those
// that are then empty.
inline std::vector<std::string> split(std::string_view text, std::string_view separators,
                                      Parts how = Parts::kTrimmed) {
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    const std::string_view part = text.substr(start, end - start);
    if (how == Parts::kAsTheyAre || !trim(part).empty())
      parts.emplace_back(how == Parts::kAsTheyAre ? part : trim(part));
  }
  return parts;
}

}  // namespace systole::support
