// Small string helpers for parameters and messages.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace systole {

// A problem that the user can mend. The text names its cause.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string address_text(const volatile void* address);

// Joins texts, numbers and addresses.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string text;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part> || std::is_enum_v<Part>) {
      text += std::to_string(part);
    } else if constexpr (std::is_convertible_v<Part, std::string_view>) {
      text += part;
    } else {
      text += address_text(part);
    }
  };
  (append(parts), ...);
  return text;
}

// Such as "1 packet" or "3 packets".
template <class Count>
std::string counted(Count count, const char* thing) {
  return cat(count, " ", thing, count == 1 ? "" : "s");
}

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
// The trimmed, non-empty parts.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
// With spaces up to the width, and at least one.
std::string padded(std::string text, size_t width);

// A C++ symbol as it is written in a program; any other as it is.
std::string demangled(const std::string& symbol);

// The bytes of the character that a text starts with; 0 if that is not valid UTF-8.
size_t utf8_length(std::string_view text);

// Insertions, deletions, replacements and swaps of neighbours that turn one text into the other.
size_t edit_distance(std::string_view a, std::string_view b);
std::string nearest(std::string_view text, const std::vector<std::string>& candidates);

}  // namespace systole
