// Small string helpers for parameters and messages.
#pragma once

#include <systole/mca/support/text.hpp>

namespace systole {

using namespace support;

// Such as "1 packet" or "3 packets".
template <class Count>
std::string counted(Count count, const char* thing) {
  return cat(count, " ", thing, count == 1 ? "" : "s");
}

std::string lower(std::string_view text);
// With spaces up to the width, and at least one.
std::string padded(std::string text, size_t width);

// A C++ symbol as it is written in a program; any other as it is.
std::string demangled(const std::string& symbol);

// The bytes of the character that a text starts with; 0 if that is not valid UTF-8.
size_t utf8_length(std::string_view text);

// Insertions, deletions, replacements and swaps of neighbours that turn one text into the other.
size_t edit_distance(std::string_view a, std::string_view b);
// Empty if none is near enough to be what was meant.
std::string nearest(std::string_view text, const std::vector<std::string>& candidates);

}  // namespace systole
