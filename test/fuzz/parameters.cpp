// Parameter files, and the values in them.
#include <algorithm>
#include <cmath>

#include "framework/base/component_list.hpp"
#include "framework/base/settings.hpp"
#include "framework/util/text_file.hpp"
#include "framework/util/values.hpp"
#include "fuzz.hpp"

namespace fuzz {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

bool is_utf8(std::string_view text) {
  while (const size_t length = systole::utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

Pairs settings_in(const std::string& bytes) {
  systole::Settings settings;
  settings.add_text(systole::decode_text(bytes), "f");
  EXPECT(settings.complaints.size() <= 11);
  for (const std::string& complaint : settings.complaints) {
    EXPECT(complaint.size() < 200 && is_utf8(complaint));
    EXPECT(complaint.find_first_of("\r\n\033") == std::string::npos);
  }
  Pairs pairs;
  for (const auto& setting : settings.list) pairs.emplace_back(setting.name, setting.value);
  return pairs;
}

// In quotes if one kind is free. A value with both kinds was written without.
std::string written(const std::string& value) {
  for (const char quote : {'"', '\''}) {
    if (value.find(quote) == std::string::npos) return quote + value + quote;
  }
  return value;
}

std::string as_utf16(std::string_view text, bool big_endian) {
  std::string bytes;
  const auto put = [&](uint32_t unit) {
    bytes += static_cast<char>(big_endian ? unit >> 8U : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8U);
  };
  put(0xfeff);
  while (const size_t length = systole::utf8_length(text)) {
    uint32_t code = static_cast<unsigned char>(text[0]) & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (const char c : text.substr(1, length - 1)) code = code << 6U | (c & 0x3fU);
    if (code > 0xffff) put(0xd800 + ((code - 0x10000) >> 10U));
    put(code > 0xffff ? 0xdc00 + (code & 0x3ffU) : code);
    text.remove_prefix(length);
  }
  return bytes;
}

// The C library is the model. A long double may be off in its last places.
void check_size(const std::string& text) {
  const std::optional<int64_t> strict = systole::parse_size(text);
  const std::optional<int64_t> size = systole::parse_size(text, systole::AfterSuffix::kAnything);
  EXPECT(!strict || strict == size);

  char* end = nullptr;
  const long double number = std::strtold(text.c_str(), &end);
  const std::string digits(systole::trim({text.c_str(), end}));
  const std::string suffix = systole::lower(systole::trim(text.substr(end - text.c_str())));
  const size_t power = std::string_view("kmgt").find(suffix.empty() ? ' ' : suffix[0]) + 1;
  const long double bytes = std::ldexp(number, static_cast<int>(10 * power));
  const bool is_size = !digits.empty() && !std::signbit(number) &&
                       digits.find_first_not_of("0123456789.eE+-") == std::string::npos &&
                       (power != 0 || suffix.empty() || suffix == "b");
  if (is_size && bytes < 0x1p62L - 1024) EXPECT(size);
  if (!size) return;
  EXPECT(is_size && *size < int64_t{1} << 62);
  const auto found = static_cast<long double>(*size);
  EXPECT(found >= bytes * (1 - 0x1p-52L) && found <= bytes * (1 + 0x1p-52L) + 1);
  EXPECT(systole::parse_size(std::to_string(*size)) == size);
  EXPECT(!systole::size_text(static_cast<size_t>(*size)).empty());
}

void check_integer(const std::string& text) {
  char* end = nullptr;
  errno = 0;
  const int64_t model = std::strtoll(text.c_str(), &end, 10);
  const bool is_integer =
      errno == 0 && end != text.c_str() && systole::trim(text.substr(end - text.c_str())).empty();
  EXPECT(systole::parse_integer(text) == (is_integer ? std::optional(model) : std::nullopt));
  if (is_integer) EXPECT(systole::parse_boolean(text) == (model != 0));
  EXPECT(systole::parse_boolean(" " + systole::lower(text)) == systole::parse_boolean(text));
}

void check_component_list(const std::string& text) {
  const auto list = systole::ComponentList::parse(text);
  EXPECT(list.has_value() == (systole::trim(text).find('^', 1) == std::string::npos));
  if (!list) return;
  EXPECT(list->excludes == (list->names.empty() || text.find('^') != std::string::npos));
  const auto again =
      systole::ComponentList::parse((list->excludes ? "^" : "") + systole::join(list->names));
  EXPECT(again && again->names == list->names && again->excludes == list->excludes);
}

}  // namespace

void parameter_file(std::string_view input) {
  const auto text =
      unless_refused<systole::Error>([&] { return systole::decode_text(std::string(input)); });
  if (!text) return;
  const Pairs pairs = settings_in(*text);

  std::string plain;
  for (const auto& [name, value] : pairs) plain += systole::cat(name, " = ", written(value), "\n");
  EXPECT(settings_in(plain) == pairs);

  EXPECT(settings_in("\xef\xbb\xbf" + *text) == pairs);
  EXPECT(settings_in(replaced(*text, '\n', " \r\n")) == pairs);
  if (is_utf8(*text)) EXPECT(settings_in(as_utf16(*text, input.size() % 2 != 0)) == pairs);
}

void value(std::string_view input) {
  // First on libFuzzer's own buffer, where reading one byte too far is noticed.
  systole::parse_size(input);
  const std::string text(input);
  check_size(text);
  check_integer(text);
  check_component_list(text);
}

}  // namespace fuzz
