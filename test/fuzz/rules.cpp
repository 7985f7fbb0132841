// coll_basic_rules.
#include "components/basic/coll/rules.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "framework/util/values.hpp"
#include "fuzz.hpp"

namespace fuzz {
namespace {

std::string range_text(basic::Range range) {
  return systole::support::cat(range.least, "-",
                               range.most == SIZE_MAX ? "" : std::to_string(range.most));
}

std::string rules_text(const std::vector<basic::Rule>& rules) {
  std::string text;
  for (const basic::Rule& rule : rules) {
    const bool is_all = rule.operations == rule.algorithm->operations;
    text += systole::support::cat(
        is_all ? "*" : systole_coll_op_name(std::countr_zero(rule.operations)), ":",
        range_text(rule.bytes), ":", range_text(rule.pes), "=", rule.algorithm->name, ",");
  }
  return text;
}

auto rules_in(std::string_view text) {
  return unless_refused<systole::support::Error>([&] { return basic::parse_rules(text); });
}

// A size means in a rule what it means in a parameter.
void check_as_size(std::string_view word) {
  if (word.find_first_of("-,;:=*\f\v") != std::string_view::npos) return;
  const auto rules = rules_in(systole::support::cat("reduce:", word, "=flags"));
  if (const std::optional<int64_t> size = systole::parse_size(word)) {
    EXPECT(rules && rules->at(0).bytes.least == static_cast<size_t>(*size));
  } else {
    EXPECT(!rules || word.find_first_not_of(" \t\r\n") == std::string_view::npos);
  }
}

}  // namespace

void rules(std::string_view input) {
  check_as_size(input);
  const auto rules = rules_in(input);
  if (!rules) return;
  EXPECT(std::ssize(*rules) == std::ranges::count(input, '='));
  for (const basic::Rule& rule : *rules) {
    EXPECT(rule.operations != 0 && (rule.operations & ~rule.algorithm->operations) == 0);
    EXPECT(rule.bytes.least <= rule.bytes.most && rule.pes.least <= rule.pes.most);
  }
  const std::string plain = rules_text(*rules);
  for (const std::string& same : {plain, replaced(replaced(input, ',', " ;\r\n"), ':', " : ")}) {
    const auto again = rules_in(same);
    EXPECT(again && rules_text(*again) == plain);
  }
}

}  // namespace fuzz
