// A job for Slurm's srun. Slurm binds the PEs itself, as only it knows which CPUs are the job's.
#include <set>

#include "runtime/tools/oshrun/allocation.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/launch.hpp"
#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/parameters.hpp"
#include "runtime/tools/oshrun/script.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// With neither plugin, the site's default is the only hope.
void add_plugin(Launch& launch, const Options& options) {
  if (!variable("SLURM_MPI_TYPE").empty()) return;
  const Words plugins = split(ask_launcher(launch.command[0], "--mpi=list"), " \t\n,");
  const auto has = [&](const char* name) { return std::ranges::count(plugins, name) != 0; };
  if (has("pmix") && (!has("pmi2") || speaks_pmix(options))) {
    launch.add({"--mpi=pmix"});
  } else if (has("pmi2")) {
    launch.add({"--mpi=pmi2"});
  }
}

// SLURM_EXPORT_ENV is no choice for this job: sbatch --export leaves it behind.
void add_exports(Launch& launch, const Options& options) {
  const std::string given = variable("SRUN_EXPORT_ENV");
  if (given.empty()) return launch.add({"--export=ALL"});
  if (lower(given).starts_with("all")) return;
  Words names = variables_to_forward(options);
  if (lower(given) != "none") names.insert(names.begin(), given);
  if (!names.empty()) launch.add({"--export=" + join(names, ",")});
}

void add_binding(Launch& launch, const Binding& binding) {
  if (binding.cpus_per_pe != 0) launch.add({cat("--cpus-per-task=", binding.cpus_per_pe)});
  Unit unit = binding.bind_to;
  if (unit == Unit::unsaid) unit = binding.map_by;
  if (binding.cpus_per_pe != 0 && unit != Unit::none && unit != Unit::hwthread) unit = Unit::core;
  constexpr std::array kNames = {"", "none", "threads", "cores", "ldoms", "sockets"};
  if (unit != Unit::unsaid) launch.add({cat("--cpu-bind=", kNames.at(static_cast<size_t>(unit)))});
}

// Slurm chooses the nodes.
void add_policy(Launch& launch, const Options& options, const Layout& layout) {
  if (layout.pes_per_host != 0) launch.add({cat("--ntasks-per-node=", layout.pes_per_host)});
  if (options.order == Options::Order::unsaid) return;
  const Unit unit = options.binding.map_by;
  launch.add({cat("--distribution=", options.order == Options::Order::by_node ? "cyclic" : "block",
                  unit == Unit::unsaid ? "" : (unit >= Unit::numa ? ":cyclic" : ":block"))});
}

std::vector<Host> nodes_of(const Layout& layout) {
  std::vector<Host> hosts = layout.hosts.all();
  for (Host& host : hosts) {
    if (!same_name(host.name, "localhost")) continue;
    host.name = variable("SLURMD_NODENAME");
    if (host.name.empty()) host.name = support::launcher::host_name();
  }
  return hosts;
}

// Whether the PEs outnumber the job's CPUs on the nodes that they use.
bool is_crowded(const Layout& layout) {
  const std::vector<Host> hosts = nodes_of(layout);
  std::set<std::string> used;
  for (const int host : std::set(layout.host_of_pe.begin(), layout.host_of_pe.end()))
    used.insert(hosts[host].name);
  const std::vector<int> cpus = parse_slurm_counts(variable("SLURM_JOB_CPUS_PER_NODE"));
  const std::vector<Host> nodes = used.empty() ? std::vector<Host>() : allocated_hosts().all();
  int64_t total = 0;
  for (size_t i = 0; i < cpus.size(); ++i) {
    if (nodes.size() != cpus.size() || used.contains(nodes[i].name)) total += cpus[i];
  }
  return total != 0 && layout.n_pes > total;
}

void add_hosts(Launch& launch, const Layout& layout) {
  const std::vector<Host> hosts = nodes_of(layout);
  if (layout.host_of_pe.empty()) return launch.add({"--nodes=1", "--nodelist=" + hosts[0].name});
  std::string list = host_sequence(hosts, layout.host_of_pe, ',');
  if (list.size() > kMostListBytes)
    list = launch.add_hostfile(slurm_hostfile(hosts, layout.host_of_pe));
  launch.add({"--distribution=arbitrary", "--nodelist=" + list});
}

}  // namespace

void tell_srun(Launch& launch, const Options& options, const Layout& layout) {
  add_plugin(launch, options);
  if (variable("SLURM_KILL_BAD_EXIT").empty()) launch.add({"--kill-on-bad-exit=1"});
  add_exports(launch, options);
  if (variable("SLURM_STDINMODE").empty()) launch.add({"--input=0"});
  // Otherwise it would wait for ever for the CPUs of the step that oshrun runs in.
  if (!variable("SLURM_STEP_ID").empty()) launch.add({"--overlap"});
  layout.hosts.all().empty() ? add_policy(launch, options, layout) : add_hosts(launch, layout);
  if (layout.n_pes) launch.add({"-n", cat(*layout.n_pes)});
  if (is_crowded(layout)) launch.add({"--overcommit"});
  if (options.tag_output) launch.add({"--label"});
  add_binding(launch, options.binding);
  launch.add(options.launcher_arguments);
  launch.add(launched_command(options, layout, "$SLURM_PROCID", "$SLURM_STEP_NUM_TASKS"));
}

}  // namespace systole::oshrun
