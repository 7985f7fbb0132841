#include "contrib/apps/options.hpp"

#include <algorithm>
#include <charconv>

namespace app {

bool read_number(std::string_view text, uint64_t& target, uint64_t least, uint64_t most) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), target);
  return error == std::errc() && end == text.end() && target >= least && target <= most;
}

Option number(const char* flag, uint64_t& target, uint64_t least, uint64_t most) {
  std::string takes = "a whole number";
  if (least > 0 || most < UINT64_MAX) takes += " from " + std::to_string(least);
  if (most < UINT64_MAX) takes += " to " + std::to_string(most);
  return {flag, takes,
          [=, &target](std::string_view text) { return read_number(text, target, least, most); }};
}

Option extents(const char* flag, std::span<uint64_t> targets, uint64_t most) {
  const auto set = [=](std::string_view text) {
    const auto given = static_cast<size_t>(std::ranges::count(text, 'x')) + 1;
    if (given != 1 && given != targets.size()) return false;
    for (uint64_t& target : targets) {
      const size_t end = text.find('x');
      if (!read_number(text.substr(0, end), target, 1, most)) return false;
      if (end != std::string_view::npos) text.remove_prefix(end + 1);
    }
    return true;
  };
  return {flag,
          "a number from 1 to " + std::to_string(most) + ", or " + std::to_string(targets.size()) +
              " of them joined by x",
          set};
}

Option choice(const char* flag, std::string& target, const std::vector<std::string>& choices) {
  std::string takes;
  for (const std::string& each : choices) takes += (takes.empty() ? "" : " or ") + each;
  return {flag, takes, [=, &target](std::string_view text) {
            target = text;
            return std::ranges::find(choices, target) != choices.end();
          }};
}

Option file(const char* flag, std::string& target) {
  return {flag, "a file's name", [&target](std::string_view text) {
            target = text;
            return !text.empty();
          }};
}

Option toggle(const char* flag, bool& target) {
  return {flag, "", [&target](std::string_view) { return target = true; }};
}

Reading read_options(std::span<char*> arguments, const char* usage,
                     const std::vector<Option>& options) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string word = arguments[i];
    if (word == "--help" || word == "-h") return {.wants_help = true};
    const std::string flag = word.substr(0, word.find('='));
    const auto option = std::ranges::find(options, flag, &Option::flag);
    if (option == options.end()) return {.mistake = "unknown argument '" + word + "'\n" + usage};
    std::string value;
    if (flag != word) {
      if (option->takes.empty()) return {.mistake = flag + " takes no value"};
      value = word.substr(flag.size() + 1);
    } else if (!option->takes.empty() && i + 1 < arguments.size() &&
               (!option->may_lack_value || arguments[i + 1][0] != '-')) {
      value = arguments[++i];
    }
    if (!option->set(value)) {
      return {.mistake = (flag + " takes " + option->takes + ", not '").append(value) + "'"};
    }
  }
  return {};
}

}  // namespace app
