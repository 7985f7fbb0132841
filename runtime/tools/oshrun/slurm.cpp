// A job for Slurm's srun. Slurm binds the PEs itself, as only it knows which CPUs are the job's.
#include <numeric>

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

// Slurm chooses among the allocation's nodes. Returns the number of PEs, if that is known.
std::optional<int> add_policy(Launch& launch, const Options& options, const Layout& layout) {
  std::optional<int> n_pes = layout.n_pes;
  if (const int each = layout.pes_per_host) {
    const std::string text = variable("SLURM_JOB_NUM_NODES");
    const int nodes = text.empty() ? 0 : parse_count(text, "SLURM_JOB_NUM_NODES", 1, kMostPes / each);
    if (!n_pes) n_pes = each * std::max(nodes, 1);
    if (nodes != 0) check_pes_per_host(each, nodes, *n_pes);
    launch.add({cat("--ntasks-per-node=", each)});
    if (options.order != Options::Order::by_node) launch.add({cat("--nodes=", (*n_pes + each - 1) / each)});
  }
  if (options.order != Options::Order::unsaid || layout.pes_per_host != 0) {
    const Unit unit = options.binding.map_by;
    launch.add({cat("--distribution=", options.order == Options::Order::by_node ? "cyclic" : "block",
                    unit == Unit::unsaid ? "" : (unit >= Unit::numa ? ":cyclic" : ":block"))});
  }
  return n_pes;
}

void add_hosts(Launch& launch, const Layout& layout) {
  std::vector<Host> hosts = layout.hosts.all();
  for (Host& host : hosts) {
    if (!same_name(host.name, "localhost")) continue;
    host.name = variable("SLURMD_NODENAME");
    if (host.name.empty()) host.name = support::launcher::host_name();
  }
  if (hosts.size() == 1) return launch.add({"--nodes=1", "--nodelist=" + hosts[0].name});
  std::string list = host_sequence(hosts, layout.host_of_pe, ',');
  if (list.size() > kMostListBytes) list = launch.add_hostfile(slurm_hostfile(hosts, layout.host_of_pe));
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
  std::optional<int> n_pes = layout.n_pes;
  if (layout.hosts.all().empty()) {
    n_pes = add_policy(launch, options, layout);
  } else {
    add_hosts(launch, layout);
  }
  if (n_pes) launch.add({"-n", cat(*n_pes)});
  const std::vector<int> cpus = parse_slurm_counts(variable("SLURM_JOB_CPUS_PER_NODE"));
  if (!cpus.empty() && (n_pes > std::accumulate(cpus.begin(), cpus.end(), int64_t{0}) ||
                        layout.pes_per_host > std::ranges::min(cpus))) {
    launch.add({"--overcommit"});
  }
  if (options.tag_output) launch.add({"--label"});
  add_binding(launch, options.binding);
  launch.add(options.launcher_arguments);
  launch.add(launched_command(options, layout, "$SLURM_PROCID", "$SLURM_STEP_NUM_TASKS"));
}

}  // namespace systole::oshrun
