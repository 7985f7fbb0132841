#include "runtime/tools/oshrun/command.hpp"

#include <sys/mman.h>

#include <map>
#include <systole/mca/support/silence.hpp>

#include "framework/util/text.hpp"
#include "runtime/tools/oshrun/binding.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/parameters.hpp"
#include "runtime/tools/oshrun/program.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

using Words = std::vector<std::string>;

void add(Words& command, std::initializer_list<std::string> more) {
  command.insert(command.end(), more);
}

// As one word of a shell command, because mpirun would act on an argument such as ":". The shell
// also sets the variables that wrapper scripts read, and is gone when the program starts.
void add_program(Words& command, const Options& options, const char* pe, const std::string& n_pes) {
  Words program = options.command;
  try {
    program[0] = find_program(program[0], path_for_pes(options));
  } catch (const Error&) {
    if (!other_host(options.hosts)) throw;  // else it may exist only there
  }
  // The launcher passes SIGUSR1 to every process, and one that is not ready for it must live.
  std::string script = "trap '' USR1; export " SYSTOLE_LAUNCH_ENV_USR1 "=1 " SYSTOLE_LAUNCH_ENV_PE
                       "=" +
                       std::string(pe) + " " SYSTOLE_LAUNCH_ENV_N_PES "=" + n_pes + "; exec";
  for (const std::string& word : program) script += " " + for_shell(word);
  add(command, {"/bin/sh", "-c", script});
}

// The path of a file with this text. It lasts as long as the launch, and leaves nothing behind.
std::string add_hostfile(Launch& launch, std::string_view text) {
  launch.hostfile = Fd(checked(memfd_create("systole-hosts", MFD_CLOEXEC), "make a hostfile"));
  while (!text.empty()) {
    text.remove_prefix(static_cast<size_t>(
        checked(write(launch.hostfile.get(), text.data(), text.size()), "write a hostfile")));
  }
  return cat("/proc/", getpid(), "/fd/", launch.hostfile.get());
}

// ---- Open MPI and PRRTE ----

// A process on another host starts with the environment of a login, and these.
void add_exports(Words& command, const Options& options) {
  std::map<std::string, std::string> exports;
  for (const char* prefix : {"SYSTOLE_", "SHMEM_", "SMA_", "UCX_", "LD_LIBRARY_PATH="}) {
    for (const std::string& name : variables_from(prefix)) exports[name] = name;
  }
  for (const std::string& name : options.exported) exports[name] = name;
  for (const auto& [name, value] : options.variables)
    (exports[name] = name).append("=").append(value);
  for (const auto& [name, word] : exports) add(command, {"-x", word});
}

// Makes the launcher probe its idle connections, and give up on one soon after the PEs would.
void add_keepalive(Launch& launch) {
  const long timeout = support::longest_silence(launch.peer_timeout).count();
  const long interval = std::clamp(timeout / 20, 1L, 3600L);
  const long probes = std::min(timeout * 9 / 8 / interval + 3, 127L);
  for (const std::string prefix : {"OMPI_MCA_oob_tcp_keepalive_", "PRTE_MCA_oob_tcp_keepalive_"}) {
    for (const auto& [suffix, value] :
         {std::pair{"time", interval}, {"intvl", interval}, {"probes", probes}}) {
      const std::string name = prefix + suffix;
      if (variable(name.c_str()).empty())
        launch.variables.emplace_back(name, std::to_string(value));
    }
  }
}

void add_open_mpi_hosts(Launch& launch, const Hosts& hosts, int n_pes) {
  std::vector<Host> given = hosts.all();
  // Once it may oversubscribe, Open MPI 4 ignores max_slots. So it is told each host's share.
  if (std::ranges::any_of(given, [](const Host& host) { return host.max_slots.has_value(); })) {
    const std::vector<int> shares = hosts.shares_of(n_pes);
    for (size_t i = 0; i < given.size(); ++i) given[i].slots = std::max(given[i].slots, shares[i]);
  }
  if (const std::optional<std::string> list = open_mpi_host_list(given)) {
    add(launch.command, {"--host", *list});
  } else {
    add(launch.command, {"--hostfile", add_hostfile(launch, open_mpi_hostfile(given))});
  }
}

Launch with_open_mpi(const Launcher& launcher, const Options& options) {
  const bool prterun = launcher.kind == Launcher::Kind::prterun;
  const int n_pes = options.n_pes ? *options.n_pes : static_cast<int>(Machine().cores().size());
  Launch launch{.kind = launcher.kind};
  Words& command = launch.command;
  add(command, {launcher.path, "--allow-run-as-root", "-n", cat(n_pes)});
  if (variable("OMPI_MCA_rmaps_base_mapping_policy").empty() &&
      variable("PRTE_MCA_rmaps_default_mapping_policy").empty()) {
    // By core, its default, Open MPI 5 puts every PE on the first host if slots outnumber cores.
    add(command, {"--map-by", "slot:oversubscribe"});
  } else {
    prterun ? add(command, {"--map-by", ":oversubscribe"}) : add(command, {"--oversubscribe"});
  }
  if (options.tag_output)
    prterun ? add(command, {"--output", "tag"}) : add(command, {"--tag-output"});
  if (options.bind_to != BindTo::automatic) {
    add(command, {"--bind-to", options.bind_to == BindTo::core ? "core:overload-allowed" : "none"});
  }
  if (!options.hosts.all().empty()) add_open_mpi_hosts(launch, options.hosts, n_pes);
  add_exports(command, options);
  add_program(command, options, "$PMIX_RANK", cat(n_pes));
  if (other_host(options.hosts)) launch.peer_timeout = peer_timeout(options);
  if (launch.peer_timeout.count() != 0) add_keepalive(launch);
  return launch;
}

// ---- Slurm ----

void add_slurm_hosts(Launch& launch, const Hosts& hosts, std::optional<int> n_pes) {
  if (hosts.all().size() == 1) {
    add(launch.command, {"--nodes=1", "--nodelist=" + hosts.all()[0].name});
  } else if (n_pes && !hosts.all().empty()) {
    const std::vector<int> shares = hosts.shares_of(*n_pes);
    std::optional<std::string> list = slurm_node_list(hosts.all(), shares);
    if (!list) list = add_hostfile(launch, slurm_hostfile(hosts.all(), shares));
    add(launch.command, {"--distribution=arbitrary", "--nodelist=" + *list});
  }
}

Launch with_srun(const Launcher& launcher, const Options& options) {
  const std::optional<int> n_pes = options.n_pes;
  Launch launch{.kind = launcher.kind, .command = {launcher.path}, .variables = options.variables};
  Words& command = launch.command;
  if (!variable("SLURM_MPI_TYPE").starts_with("pmix")) add(command, {"--mpi=pmix"});
  add(command, {"--kill-on-bad-exit=1", "--export=ALL", "--input=0"});
  // Otherwise it would wait for ever for the CPUs of the step that oshrun runs in.
  if (!variable("SLURM_STEP_ID").empty()) add(command, {"--overlap"});
  if (n_pes) add(command, {"-n", std::to_string(*n_pes)});
  const std::optional<int> cpus = parse_slurm_cpus(variable("SLURM_JOB_CPUS_PER_NODE"));
  if (cpus && n_pes > cpus) add(command, {"--overcommit"});
  if (options.tag_output) add(command, {"--label"});
  if (options.bind_to != BindTo::automatic) {
    add(command, {options.bind_to == BindTo::core ? "--cpu-bind=cores" : "--cpu-bind=none"});
  }
  add_slurm_hosts(launch, options.hosts, n_pes);
  add_program(command, options, "$SLURM_PROCID", "$SLURM_STEP_NUM_TASKS");
  return launch;
}

}  // namespace

Launch launch_for(const Launcher& launcher, const Options& options) {
  return launcher.kind == Launcher::Kind::srun ? with_srun(launcher, options)
                                               : with_open_mpi(launcher, options);
}

}  // namespace systole::oshrun
