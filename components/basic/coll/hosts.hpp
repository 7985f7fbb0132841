// How a team's members are spread over hosts.
#pragma once

#include <systole/mca/coll.h>

#include <vector>

namespace basic {

struct Hosts {
  // Empty if the boot module cannot tell.
  explicit Hosts(const systole_coll_team_t& team);

  // Whether there are several, and some have more than one member.
  bool has_two_levels() const { return count > 1 && static_cast<size_t>(count) < of_rank.size(); }

  int count = 0;
  std::vector<int> of_rank;  // numbered in the order of their first ranks
};

}  // namespace basic
