// --host and --hostfile.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace systole::oshrun {

struct Host {
  std::string name;
  std::optional<int> slots;
};

std::vector<Host> parse_host_list(std::string_view list);
std::vector<Host> read_hostfile(const std::string& path);

// Throws unless every host is this one. No name server is asked.
void require_this_host(const std::vector<Host>& hosts);

// How many PEs the hosts ask for; nothing if they leave that to the number of cores.
std::optional<int> total_slots(const std::vector<Host>& hosts);

}  // namespace systole::oshrun
