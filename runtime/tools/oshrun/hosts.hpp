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

// The first host that is not this one, if any. No name server is asked.
std::optional<std::string> other_host(const std::vector<Host>& hosts);

// Each host once, in the order of first mention, with all its slots.
std::vector<Host> merged(const std::vector<Host>& hosts);

// How many PEs the hosts ask for; nothing if they leave that to the number of cores.
std::optional<int> total_slots(const std::vector<Host>& hosts);

}  // namespace systole::oshrun
