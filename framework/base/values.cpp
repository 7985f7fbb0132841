#include "framework/base/values.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "framework/base/text.hpp"

namespace systole {
namespace {

std::string_view without_plus(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return text;
}

}  // namespace

std::optional<int64_t> parse_integer(std::string_view text) {
  text = without_plus(text);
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
  text = without_plus(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || std::signbit(number)) return std::nullopt;

  const std::string suffix = lower(trim({end, text.end()}));
  if (!suffix.empty() && suffix != "b") {
    const size_t power = std::string_view("kmgt").find(suffix[0]);
    if (power == std::string_view::npos) return std::nullopt;
    const std::string rest = suffix.substr(1);
    if (after == AfterSuffix::kUnit && !rest.empty() && rest != "b" && rest != "ib") {
      return std::nullopt;
    }
    number = std::ldexp(number, 10 * static_cast<int>(power + 1));
  }
  // Written so that NaN fails too.
  if (!(number < 0x1p62)) return std::nullopt;
  return static_cast<int64_t>(std::ceil(number));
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
