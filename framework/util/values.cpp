#include "framework/util/values.hpp"

#include <systole/mca/size.h>

#include <array>
#include <charconv>
#include <cmath>

#include "framework/util/text.hpp"

namespace systole {

std::optional<int64_t> parse_integer(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return value;
}

std::optional<bool> parse_boolean(std::string_view text) {
  // Any number will do, because users of Open MPI write `verbose 100`.
  if (const auto number = parse_integer(text)) return *number != 0;
  const std::string word = lower(trim(text));
  for (const char* yes : {"true", "yes", "on", "enabled"}) {
    if (word == yes) return true;
  }
  for (const char* no : {"false", "no", "off", "disabled"}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

std::optional<int64_t> parse_size(std::string_view text, AfterSuffix after) {
  const int64_t bytes =
      systole_mca_parse_size(text.data(), text.size(), after == AfterSuffix::kAnything ? 1 : 0);
  return bytes >= 0 ? std::optional(bytes) : std::nullopt;
}

std::string size_text(size_t bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  auto amount = static_cast<double>(bytes);
  for (; amount >= 1024; amount /= 1024) ++unit;
  const int64_t tenths = std::llround(amount * 10);
  return cat(tenths / 10, tenths % 10 != 0 ? cat(".", tenths % 10) : "", " ", kUnits.at(unit));
}

}  // namespace systole
