#include "hosts.hpp"

#include <unordered_map>

#include "../common.hpp"

namespace basic {

Hosts::Hosts(const systole_coll_team_t& team) {
  const auto host_of = boot().host_of;
  if (host_of == nullptr) return;
  std::unordered_map<int, int> numbers;
  for (int rank = 0; rank < team.size; ++rank) {
    const int host = host_of(systole_coll_team_pe(&team, rank));
    of_rank.push_back(numbers.try_emplace(host, static_cast<int>(numbers.size())).first->second);
  }
  count = static_cast<int>(numbers.size());
  if (!has_two_levels()) of_rank = std::vector<int>();
}

}  // namespace basic
