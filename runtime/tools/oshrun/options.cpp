#include "runtime/tools/oshrun/options.hpp"

#include <systole/private/options.hpp>

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "framework/util/text.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

bool export_variable(Options& options, const std::string& text) {
  const size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (name.empty() || name.starts_with('-')) return false;
  if (equals != std::string::npos) {
    options.variables.emplace_back(name, text.substr(equals + 1));
  } else if (std::getenv(name.c_str()) == nullptr) {
    std::fprintf(stderr, "oshrun: warning: -x %s has no effect: that variable is not set\n",
                 name.c_str());
  } else {
    options.exported.push_back(name);
  }
  return true;
}

bool set_binding(Options& options, const std::string& text) {
  options.bind_to = text == "core" ? BindTo::core : BindTo::none;
  return text == "core" || text == "none";
}

bool set_timeout(Options& options, std::string_view text) {
  constexpr double kLongest = 1e9;  // thirty years; much more would overflow the clock
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  options.timeout.emplace(std::min(seconds, kLongest));
  return error == std::errc() && end == text.end() && std::isfinite(seconds) && seconds > 0;
}

bool set_launcher(Options& options, const std::string& name) {
  options.launcher = name;
  return name.find('/') != std::string::npos ||
         std::ranges::count(split("auto local mpirun prterun srun", kBlanks), name) != 0;
}

std::string nearest_option(const std::string& flag, const std::vector<cli::Option>& table) {
  const std::string typed = cli::undashed(flag);
  std::string nearest;
  size_t least = SIZE_MAX;
  for (const cli::Option& option : table) {
    for (const std::string& name : split(option.names, kBlanks)) {
      // An abbreviation is far from its option in letters, but not in meaning.
      const bool abbreviates = typed.size() > 2 && cli::undashed(name).starts_with(typed);
      const size_t distance = abbreviates ? 1 : edit_distance(typed, cli::undashed(name));
      if (distance < least) nearest = name;
      least = std::min(least, distance);
    }
  }
  return nearest;
}

}  // namespace

Options parse_options(const std::vector<std::string>& arguments) {
  Options options;
  bool ignored = false;
  const std::vector<cli::Option> table = {
      {"-n -np", "a number of PEs",
       [&](auto& text) { return (options.n_pes = parse_count(text, "-n", 1, kMostPes)), true; }},
      cli::mca(options.variables, SYSTOLE_LAUNCH_ENV_MCA),
      {"-x", "VAR or VAR=VALUE", [&](auto& text) { return export_variable(options, text); }},
      {"--host -H", "HOST[:N],...",
       [&](auto& text) { return add_host_list(options.hosts, text), true; }},
      {"--hostfile --machinefile", "a file's name",
       [&](auto& text) { return read_hostfile(options.hosts, text), true; }},
      {"--bind-to", "core or none", [&](auto& text) { return set_binding(options, text); }},
      cli::toggle("--tag-output", options.tag_output),
      {"--timeout", "a number of seconds above 0",
       [&](auto& text) { return set_timeout(options, text); }},
      {"--launcher", "auto, local, mpirun, prterun, srun or a path with a '/'",
       [&](auto& text) { return set_launcher(options, text); }},
      cli::toggle("--oversubscribe --allow-run-as-root", ignored),
      cli::query("--help -h", options.wants_help),
      cli::query("--version -V", options.wants_version)};
  options.command = cli::parse(arguments, table, cli::Operands::kLast, [&](auto& flag) {
    return "the nearest is " + quote(nearest_option(flag, table)) + ", and --help lists them all";
  });
  if (options.wants_help || options.wants_version) return options;
  if (options.command.empty()) {
    throw Error("no program to run: write oshrun -n N PROGRAM, or see oshrun --help");
  }
  if (!options.n_pes) options.n_pes = options.hosts.pes_asked_for();
  if (options.n_pes) options.hosts.check_room_for(*options.n_pes);
  return options;
}

const char* const kUsage = R"(Usage: oshrun [OPTION]... [--] PROGRAM [ARGUMENT]...
Runs an OpenSHMEM job. For other hosts or MPI it calls mpirun, and under Slurm srun.

  -n N                   run N PEs (default: one for each core, or the hosts' slots)
  --mca NAME VALUE       set a parameter; systole_info lists them
  -x VAR[=VALUE]         set a variable for the PEs, or pass it to other hosts
  --host HOST[:N],...    the hosts and their slots
  --hostfile FILE        the same from a file of `HOST slots=N` lines
  --bind-to core|none    give each PE its share of the cores (default), or do not
  --tag-output           start each line of output with the PE's number
  --timeout SECONDS      end the job with status 124 after this time
  --launcher NAME        auto (default), local, mpirun, prterun, srun, or a path
  --oversubscribe        no effect: more PEs than cores are always allowed
  --allow-run-as-root    no effect
  --help                 show this text
  --version              show the version

-np means -n. The exit status is the one given to shmem_global_exit, or else that of
the first PE to fail: 128 + the signal if it was killed.
)";

}  // namespace systole::oshrun
