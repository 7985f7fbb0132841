// Hosts as text: as users write them, and as other launchers want them.
#pragma once

#include <string_view>

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

// Linux takes 128 KiB in one argument, and the launcher may pass the list on with more.
constexpr size_t kMostListBytes = size_t{32} << 10U;

// These throw an Error that names the place and the mistake.
void add_host_list(Hosts& hosts, std::string_view list, const std::string& place = "--host");
void add_hostfile_text(Hosts& hosts, std::string_view text, const std::string& path);
std::string hostfile_text(const std::string& path);
void read_hostfile(Hosts& hosts, const std::string& path);

// A number for each node, from a list such as "72(x2),36". Empty for other text.
std::vector<int> parse_slurm_counts(std::string_view list, const HostLimits& limits = {});

// A list is nothing if it would be too long for one argument, or cannot say it all. A file can.
std::optional<std::string> open_mpi_host_list(const std::vector<Host>& hosts);
std::string open_mpi_hostfile(const std::vector<Host>& hosts);

// These name the host of each PE in turn. `host_of_pe` holds indices into `hosts`.
std::string host_sequence(const std::vector<Host>& hosts, const std::vector<int>& host_of_pe,
                          char separator);
std::string slurm_hostfile(const std::vector<Host>& hosts, const std::vector<int>& host_of_pe);
std::string hydra_hostfile(const std::vector<Host>& hosts, const std::vector<int>& host_of_pe);

}  // namespace systole::oshrun
