// The command line of every tool and application: a table of options, read by getopt_long_only.
// An option takes one dash or two, and its value is the next word or follows '='.
#pragma once

#include <getopt.h>
#include <systole/mca/support/text.hpp>

#include <charconv>
#include <cstdint>
#include <functional>
#include <utility>

namespace systole::cli {

// Exit statuses.
constexpr int kFailed = 1;
constexpr int kMisused = 2;

using Words = std::vector<std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Option {
  std::string names;                            // such as "--host -H"
  std::string takes;                            // for messages; empty if it takes no value
  std::function<bool(const std::string&)> set;  // false for a bad value
  bool may_lack_value = false;                  // `set` then gets an empty one
  bool ends_parsing = false;
  std::function<void(const std::string&)> set_second;  // if it takes two words
};

inline Option toggle(const char* names, bool& target) {
  return {names, "", [&target](const std::string&) { return target = true; }};
}

// Such as --help: the words after it are not read.
inline Option query(const char* names, bool& target) {
  Option option = toggle(names, target);
  option.ends_parsing = true;
  return option;
}

inline bool read_number(std::string_view text, uint64_t& target, uint64_t least, uint64_t most) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), target);
  return error == std::errc() && end == text.end() && target >= least && target <= most;
}

inline Option number(const char* names, uint64_t& target, uint64_t least = 0,
                     uint64_t most = UINT64_MAX) {
  std::string takes = "a whole number";
  if (least > 0 || most < UINT64_MAX) takes += support::cat(" from ", least);
  if (most < UINT64_MAX) takes += support::cat(" to ", most);
  return {names, takes,
          [=, &target](const std::string& text) { return read_number(text, target, least, most); }};
}

inline Option choice(const char* names, std::string& target, const Words& choices) {
  return {names, support::join(choices, " or "), [=, &target](const std::string& text) {
            return std::ranges::count(choices, target = text) != 0;
          }};
}

// May be repeated.
inline Option list(const char* names, const char* takes, Words& target) {
  return {names, takes,
          [&target](const std::string& text) { return !target.emplace_back(text).empty(); }};
}

// --mca NAME VALUE adds the pair, with `prefix` before the name.
inline Option mca(Pairs& target, const char* prefix = "") {
  return {.names = "--mca",
          .takes = "two words (--mca NAME VALUE)",
          .set =
              [=, &target](const std::string& name) {
                target.emplace_back(prefix + name, "");
                return !name.empty() && name[0] != '-' && name.find('=') == std::string::npos;
              },
          .set_second = [&target](const std::string& value) { target.back().second = value; }};
}

inline std::string undashed(const std::string& flag) {
  return flag.substr(flag.starts_with("--") ? 2 : 1);
}

// Where a command may have words that are no options. Under kLast the first ends the options.
enum class Operands { kNone, kAnywhere, kLast };

// Applies the options in order and returns the operands. Throws at the first mistake; `advise` then
// says what to do about an unknown argument. `words` excludes the program's name.
inline Words parse(
    Words words, const std::vector<Option>& options, Operands where = Operands::kNone,
    const std::function<std::string(const std::string&)>& advise = [](const std::string&) {
      return "--help lists the options";
    }) {
  using support::cat, support::Error;
  Words names;
  std::vector<const Option*> owners;
  for (const Option& each : options) {
    for (const std::string& name : support::split(each.names, " ")) names.push_back(undashed(name));
    owners.resize(names.size(), &each);
  }
  std::vector<option> table(names.size() + 1);
  for (size_t i = 0; i < names.size(); ++i) {
    const int value = owners[i]->may_lack_value ? optional_argument : required_argument;
    table[i] = {names[i].c_str(), owners[i]->takes.empty() ? no_argument : value};
  }
  words.emplace(words.begin());
  const auto argc = static_cast<int>(words.size());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  const auto unknown = [&](const std::string& word) {
    return Error(cat("unknown argument '", word, "'; ", advise(word)));
  };

  Words operands;
  opterr = optind = 0;  // we report the mistakes, and getopt starts afresh
  for (int at = 1, found = 0;
       (found = getopt_long_only(argc, argv.data(), "-", table.data(), nullptr)) != -1;
       at = optind) {
    const std::string word = argv[at];
    if (found == 1) {  // an operand
      if (where == Operands::kNone) throw unknown(word);
      operands.push_back(words[at]);
      if (where == Operands::kLast) break;
      continue;
    }
    // By its whole name: getopt takes any abbreviation, and so a typo or another launcher's option.
    const std::string flag = word.substr(0, word.find('='));
    const auto name = std::ranges::find(names, undashed(flag));
    if (name == names.end()) throw unknown(flag);
    const Option& chosen = *owners[name - names.begin()];
    if (found == '?' && chosen.takes.empty()) throw Error(flag + " takes no value");
    std::string value = found != '?' && optarg != nullptr ? optarg : "";
    if (chosen.may_lack_value && flag == word && optind < argc && argv[optind][0] != '-')
      value = argv[optind++];
    if (found == '?' || !chosen.set(value) || (chosen.set_second && optind == argc))
      throw Error(cat(flag, " takes ", chosen.takes, ", not '", value, "'"));
    if (chosen.set_second) chosen.set_second(argv[optind++]);
    if (chosen.ends_parsing) return operands;
  }
  operands.insert(operands.end(), words.begin() + optind, words.end());
  if (where == Operands::kNone && !operands.empty()) throw unknown(operands[0]);
  return operands;
}

}  // namespace systole::cli
