// A job for Hydra, the mpiexec of MPICH and its descendants.
#include "runtime/tools/oshrun/allocation.hpp"
#include "runtime/tools/oshrun/binding.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/launch.hpp"
#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/script.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// Hydra starts a proxy for each line of its hostfile, and goes round the file while PEs are left.
// Returns the first round, in which no host comes back, or nothing if the others are not like it.
std::vector<int> one_round(const Layout& layout) {
  const std::vector<int>& all = layout.host_of_pe;
  std::vector<bool> is_seen(layout.hosts.all().size());
  auto end = all.begin();
  for (; end != all.end() && (!is_seen[*end] || *end == end[-1]); ++end) is_seen[*end] = true;
  return std::equal(end, all.end(), all.begin()) ? std::vector(all.begin(), end)
                                                 : std::vector<int>();
}

// Under Slurm, Hydra starts its proxies with srun, and gives them the hostfile's lines in Slurm's
// order of the nodes, whichever host a line names.
void check_order_for_slurm(const std::vector<Host>& hosts, std::vector<int> lines) {
  const std::string starter = variable("HYDRA_LAUNCHER") + variable("HYDRA_BOOTSTRAP");
  if (variable("SLURM_JOB_ID").empty() || (!starter.empty() && starter != "slurm")) return;
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  const Hosts allocation = allocated_hosts();
  auto line = lines.begin();
  for (const Host& node : allocation.all()) {
    if (line != lines.end() && same_name(node.name, hosts[*line].name)) ++line;
  }
  if (line == lines.end() || lines.size() == 1) return;
  throw Error("under Slurm, Hydra can fill only the allocation's hosts, in their order, and " +
              quote(hosts[*line].name) +
              " is out of turn; drop --launcher, or set HYDRA_LAUNCHER=ssh");
}

}  // namespace

void tell_hydra(Launch& launch, const Options& options, const Layout& layout) {
  const std::string n_pes = cat(layout.n_pes.value_or(1));
  const std::vector<int> round = one_round(layout);
  if (!layout.host_of_pe.empty()) {
    const std::vector<Host> hosts =
        other_host(layout.hosts) ? with_own_name(layout.hosts) : layout.hosts.all();
    const std::vector<int>& lines = round.empty() ? layout.host_of_pe : round;
    check_order_for_slurm(hosts, lines);
    launch.add({"-f", launch.add_hostfile(hydra_hostfile(hosts, lines))});
  }
  if (options.tag_output) launch.add({"-prepend-rank"});
  if (options.binding.is_chosen() || options.binding.bind_to == Unit::none)
    launch.add({"-bind-to", "none"});
  const Words names = variables_to_forward(options);
  if (variable("HYDRA_ENV") == "none" && !names.empty())
    launch.add({"-genvlist", join(names, ",")});
  launch.add(options.launcher_arguments);
  launch.add({"-n", n_pes});
  // Several proxies on one host each number their PEs from zero.
  launch.add(
      binding_prefix(options.binding, round.empty() ? layout.host_of_pe : std::vector<int>()));
  launch.add(launched_command(options, layout, "${PMI_RANK-$PMI_ID}", n_pes));
}

}  // namespace systole::oshrun
