// Which members of a team exchange batches.
//
// Within a host, all do. Items for another host go through one member there, the one with the
// sender's place among its host's members, so a PE has as many peers as there are hosts and
// neighbours.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

namespace systole::mailbox {

class Routes {
 public:
  struct Peer {
    int rank;
    bool is_local;
    bool is_labelled;  // its receiver passes items on, so each names its rank
  };

  // `hosts` has a number for each rank's host.
  Routes(std::span<const int> hosts, int rank) : outlet_of(hosts.size()) {
    std::unordered_map<int, std::vector<int>> members;
    for (size_t r = 0; r < hosts.size(); ++r) members[hosts[r]].push_back(static_cast<int>(r));
    const std::vector<int>& here = members[hosts[static_cast<size_t>(rank)]];
    size_t place = 0;
    while (here[place] != rank) ++place;

    for (const auto& [host, there] : members) {
      most_peers = std::max(most_peers, members.size() + there.size() - 1);
      const bool is_local = &there == &here;
      if (!is_local) outlets.push_back({there[place % there.size()], false, there.size() > 1});
      for (size_t i = 0; i < there.size(); ++i) {
        if (is_local) outlets.push_back({there[i], true, false});
        outlet_of[static_cast<size_t>(there[i])] = outlets.size() - 1;
        if (is_local || i % here.size() == place)
          inlets.push_back({there[i], is_local, !is_local && here.size() > 1});
      }
    }
  }

  // This PE is among both.
  std::vector<Peer> outlets, inlets;
  std::vector<size_t> outlet_of;  // by rank
  size_t most_peers = 0;          // the outlets of the member that has most
};

}  // namespace systole::mailbox
