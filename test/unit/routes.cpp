#include "runtime/mailbox/routes.hpp"

#include <algorithm>

#include "catch.hpp"

using systole::mailbox::Routes;

TEST_CASE("routes_each_item_reaches_its_rank_in_two_hops") {
  const std::vector hosts{7, 7, 3, 7, 9, 3, 7, 7};
  std::vector<Routes> all;
  all.reserve(hosts.size());
  for (int rank = 0; rank < 8; ++rank) all.emplace_back(hosts, rank);
  for (int from = 0; from < 8; ++from) {
    for (int to = 0; to < 8; ++to) {
      const Routes::Peer hop = all[from].outlets[all[from].outlet_of[to]];
      CHECK(hosts[hop.rank] == hosts[to]);
      CHECK((hop.rank == to || hop.is_labelled));
      const auto inlet = std::ranges::find(all[hop.rank].inlets, from, &Routes::Peer::rank);
      REQUIRE(inlet != all[hop.rank].inlets.end());
      CHECK((inlet->is_labelled == hop.is_labelled && inlet->is_local == hop.is_local));
    }
  }
}

TEST_CASE("routes_a_mailbox_on_782_hosts_of_128_has_909_outlets") {
  std::vector<int> hosts(100'096);
  for (size_t rank = 0; rank < hosts.size(); ++rank) hosts[rank] = static_cast<int>(rank / 128);
  const Routes routes(hosts, 54'321);
  CHECK(routes.outlets.size() == 909);
  CHECK(routes.inlets.size() == 909);
  CHECK(routes.most_peers == 909);
}
