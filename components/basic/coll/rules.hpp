// The syntax that chooses algorithms: OPERATION[:BYTES[:PES]]=ALGORITHM, separated by commas.
#pragma once

#include <vector>

#include "algorithms.hpp"

namespace basic {

struct Range {
  bool has(size_t value) const { return value >= least && value <= most; }

  size_t least = 0;
  size_t most = SIZE_MAX;
};

struct Rule {
  uint64_t operations;
  Range bytes;  // of one block
  Range pes;
  const Algorithm* algorithm;
};

// They cover every request.
extern const char* const kDefaultRules;
// Go before the defaults on a host that has more PEs than CPUs.
extern const char* const kCrowdedRules;

// Throws systole::support::Error, which quotes the rule and says what is wrong with it.
std::vector<Rule> parse_rules(std::string_view rules);

// The first match that is a schedule of one level. The rules include the defaults.
const Algorithm& flat_schedule_for(const std::vector<Rule>& rules, const Request& request);

}  // namespace basic
