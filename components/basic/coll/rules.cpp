#include "rules.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace basic {

// The first rule that matches and can run wins: flags and direct need a team on one host,
// direct needs buffers that peers can map, and two_level needs hosts with several members.
constexpr const char* kDefaultRules =
    "*:4k-=direct,"
    "*=flags,"
    "broadcast=two_level,"
    "reduce=two_level,"
    "*:-256k=two_level,"
    "*=linear,"
    "barrier=dissemination,"
    "broadcast:256k-:4-=scatter_allgather,"
    "allreduce:-8k=recursive_doubling,"
    "allreduce:1m-:3-64=ring,"
    "allreduce=reduce_scatter_allgather,"
    "*=knomial,"
    "allgather:-4k=bruck,"
    "alltoall:-256:8-=bruck,"
    "*=ring,"
    "*=pairwise,"
    "*=recursive_doubling";

namespace {

[[noreturn]] void refuse(const std::string& why) { throw std::invalid_argument(why); }

// Removes and returns what comes before the first of the separators, or all.
std::string_view take_until(std::string_view& rest, std::string_view separators) {
  const size_t end = std::min(rest.find_first_of(separators), rest.size());
  const std::string_view part = rest.substr(0, end);
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return part;
}

size_t parse_number(std::string_view word) {
  size_t value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  const size_t unit =
      end + 1 == word.end() ? std::string_view("kmgt").find(*end) : std::string_view::npos;
  const size_t shift = unit == std::string_view::npos ? 0 : 10 * (unit + 1);
  if (error != std::errc() || (end != word.end() && shift == 0) || value > SIZE_MAX >> shift) {
    refuse(text("'", word, "' is not a whole number, such as 8 or 64k"));
  }
  return value << shift;
}

Range parse_range(std::string_view word) {
  Range range;
  if (word.empty() || word == "*") return range;
  const size_t dash = word.find('-');
  if (dash == std::string_view::npos) return {parse_number(word), parse_number(word)};
  if (dash != 0) range.least = parse_number(word.substr(0, dash));
  if (dash + 1 != word.size()) range.most = parse_number(word.substr(dash + 1));
  if (range.least > range.most) refuse(text("the range ", word, " is empty"));
  return range;
}

uint64_t parse_operations(std::string_view word) {
  if (word == "*") return kAllOps;
  std::string names;
  for (int op = 0; op < SYSTOLE_COLL_N_OPS; ++op) {
    if (word == systole_coll_op_name(op)) return ops(op);
    names += text(systole_coll_op_name(op), ", ");
  }
  refuse(text("there is no operation '", word, "'; choose among ", names, "and *"));
}

const Algorithm& parse_algorithm(std::string_view word, std::string_view operation,
                                 uint64_t operations) {
  std::string names;
  for (const Algorithm& algorithm : kAlgorithms) {
    if ((algorithm.operations & operations) == 0) continue;
    if (word == algorithm.name) return algorithm;
    names += text(names.empty() ? "" : ", ", algorithm.name);
  }
  refuse(text("there is no algorithm '", word, "' for ", operation, "; choose among ", names));
}

Rule parse_rule(std::string_view rest) {
  if (std::ranges::count(rest, '=') != 1 || std::ranges::count(rest, ':') > 2) {
    refuse("write it as OPERATION[:BYTES[:PES]]=ALGORITHM");
  }
  std::string_view condition = take_until(rest, "=");
  const std::string_view operation = take_until(condition, ":");
  const uint64_t operations = parse_operations(operation);
  const Range bytes = parse_range(take_until(condition, ":"));
  const Range pes = parse_range(condition);
  const Algorithm& algorithm = parse_algorithm(rest, operation, operations);
  // Its PEs know only their own sizes, and could choose differently.
  if (operations == ops(SYSTOLE_COLL_ALLTOALLV) && !bytes.has(0))
    refuse("alltoallv cannot be chosen by size");
  return {operations & algorithm.operations, bytes, pes, &algorithm};
}

}  // namespace

std::vector<Rule> parse_rules(std::string_view rules) {
  std::string plain;
  for (const char c : rules) {
    if (c != ' ' && c != '\t' && c != '\n')
      plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  std::vector<Rule> parsed;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view rule = take_until(rest, ",;");
    try {
      if (!rule.empty()) parsed.push_back(parse_rule(rule));
    } catch (const std::invalid_argument& error) {
      refuse(text("in the rule '", rule, "': ", error.what()));
    }
  }
  return parsed;
}

const Algorithm& flat_schedule_for(const std::vector<Rule>& rules, const Request& request) {
  return *std::ranges::find_if(rules, [&](const Rule& rule) {
            return (rule.operations & ops(request.op)) != 0 &&
                   rule.bytes.has(block_bytes(request)) &&
                   rule.pes.has(static_cast<size_t>(request.team->size)) &&
                   rule.algorithm->build != nullptr && rule.algorithm != &kTwoLevel;
          })->algorithm;
}

}  // namespace basic
