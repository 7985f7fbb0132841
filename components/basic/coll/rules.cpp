#include "rules.hpp"

#include <systole/mca/size.h>

#include <algorithm>

namespace basic {

// The first rule that matches and can run wins: flags, tree and direct need a team on one host,
// direct needs buffers that peers can map, and two_level needs hosts with several members.
constexpr const char* kDefaultRules =
    "*:4k-=direct,"
    "*:*:33-=tree,"
    // A pair moves large private blocks as packets, in one copy where flags makes two. Among more
    // PEs, one staged copy serves many readers.
    "*:-31k=flags,"
    "*:*:3-=flags,"
    "*:*:1=flags,"
    "alltoalls=flags,"
    "reduce=flags,"
    "allreduce=flags,"
    "inscan=flags,"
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
    "allgather:*:2=pairwise,"
    "allgatherv:*:2=pairwise,"
    "alltoall:-256:8-=bruck,"
    "*=ring,"
    "*=pairwise,"
    "*=recursive_doubling";

// direct has two rounds in which all wait for all, and on shared CPUs each takes every PE a turn.
// Hosts need not agree on these, as they name only an algorithm for teams within one host.
constexpr const char* kCrowdedRules =
    "*:-8k:33-=tree,"
    "*:-8k=flags,"
    "broadcast:-256k=flags,"
    "scatter:-32k=flags,"
    "gather:-32k=flags,"
    "reduce:-32k=flags";

namespace {

constexpr size_t kMostRules = 10'000;

// A rule can be as long as a parameter file.
std::string shown(std::string_view word) {
  constexpr size_t kMostBytes = 100;
  return cat("'", word.substr(0, kMostBytes), word.size() > kMostBytes ? "...'" : "'");
}

// Removes and returns what comes before the first of the separators, or all.
std::string_view take_until(std::string_view& rest, std::string_view separators) {
  const size_t end = std::min(rest.find_first_of(separators), rest.size());
  const std::string_view part = rest.substr(0, end);
  rest = trim(rest.substr(std::min(end + 1, rest.size())));
  return trim(part);
}

size_t parse_bound(std::string_view word) {
  const int64_t value = systole_mca_parse_size(word.data(), word.size(), 0);
  if (value < 0) throw Error(cat(shown(word), " is not a size such as 8, 64k or 1.5m"));
  return static_cast<size_t>(value);
}

Range parse_range(std::string_view word) {
  Range range;
  if (word.empty() || word == "*") return range;
  if (word.find('-') == std::string_view::npos) return {parse_bound(word), parse_bound(word)};
  std::string_view most = word;
  const std::string_view least = take_until(most, "-");
  if (!least.empty()) range.least = parse_bound(least);
  if (!most.empty()) range.most = parse_bound(most);
  if (range.least > range.most) throw Error(cat("the range ", shown(word), " is empty"));
  return range;
}

uint64_t parse_operations(std::string_view word) {
  if (word == "*") return kAllOps;
  std::string names;
  for (int op = 0; op < SYSTOLE_COLL_N_OPS; ++op) {
    if (word == systole_coll_op_name(op)) return ops(op);
    names += cat(systole_coll_op_name(op), ", ");
  }
  throw Error(cat("there is no operation ", shown(word), "; choose among ", names, "and *"));
}

const Algorithm& parse_algorithm(std::string_view word, std::string_view operation,
                                 uint64_t operations) {
  std::string names;
  for (const Algorithm& algorithm : kAlgorithms) {
    if ((algorithm.operations & operations) == 0) continue;
    if (word == algorithm.name) return algorithm;
    names += cat(names.empty() ? "" : ", ", algorithm.name);
  }
  throw Error(
      cat("there is no algorithm ", shown(word), " for ", operation, "; choose among ", names));
}

Rule parse_rule(std::string_view rest) {
  if (std::ranges::count(rest, '=') != 1 || std::ranges::count(rest, ':') > 2) {
    throw Error("write it as OPERATION[:BYTES[:PES]]=ALGORITHM");
  }
  std::string_view condition = take_until(rest, "=");
  const std::string_view operation = take_until(condition, ":");
  const uint64_t operations = parse_operations(operation);
  const Range bytes = parse_range(take_until(condition, ":"));
  const Range pes = parse_range(condition);
  const Algorithm& algorithm = parse_algorithm(rest, operation, operations);
  // Its PEs know only their own sizes, and could choose differently.
  if (operations == ops(SYSTOLE_COLL_ALLTOALLV) && !bytes.has(0))
    throw Error("alltoallv cannot be chosen by size");
  return {operations & algorithm.operations, bytes, pes, &algorithm};
}

}  // namespace

std::vector<Rule> parse_rules(std::string_view rules) {
  std::string plain(rules);
  for (char& c : plain) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  std::vector<Rule> parsed;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view rule = take_until(rest, ",;");
    if (rule.empty()) continue;
    if (parsed.size() == kMostRules) throw Error(cat("there are more than ", kMostRules, " rules"));
    try {
      parsed.push_back(parse_rule(rule));
    } catch (const systole::support::Error& error) {
      throw Error(cat("in the rule ", shown(rule), ": ", error.what()));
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
