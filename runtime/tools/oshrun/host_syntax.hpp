// Hosts as text: as users write them, and as other launchers want them.
#pragma once

#include <string_view>

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

// These throw an Error that names the place and the mistake.
void add_host_list(Hosts& hosts, std::string_view list);
void add_hostfile_text(Hosts& hosts, std::string_view text, const std::string& path);
void read_hostfile(Hosts& hosts, const std::string& path);

// The sum of SLURM_JOB_CPUS_PER_NODE, such as "72(x2),36", up to kMostPes. Nothing for other text.
std::optional<int> parse_slurm_cpus(std::string_view list);

// A list is nothing if it would be too long for one argument, or cannot say it all. A file can.
std::optional<std::string> open_mpi_host_list(const std::vector<Host>& hosts);
std::string open_mpi_hostfile(const std::vector<Host>& hosts);
std::optional<std::string> slurm_node_list(const std::vector<Host>& hosts,
                                           const std::vector<int>& shares);
std::string slurm_hostfile(const std::vector<Host>& hosts, const std::vector<int>& shares);

}  // namespace systole::oshrun
