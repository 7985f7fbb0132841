#include "runtime/tools/oshrun/options.hpp"

#include <systole/private/options.hpp>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "framework/util/text.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

constexpr const char* kPassItOn = "--launcher-args 'WORDS' passes any other on to the launcher";

bool export_variable(Options& options, const std::string& text) {
  const size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  if (name.empty() || name.starts_with('-')) return false;
  if (equals != std::string::npos) {
    (options.parts.size() == 1 ? options.variables : options.parts.back().variables)
        .emplace_back(name, text.substr(equals + 1));
  } else if (std::getenv(name.c_str()) == nullptr) {
    std::fprintf(stderr, "oshrun: warning: -x %s has no effect: that variable is not set\n",
                 name.c_str());
  } else {
    options.exported.push_back(name);
  }
  return true;
}

Unit unit_named(const std::string& name) {
  static const std::map<std::string, Unit> units = {{"hwthread", Unit::hwthread},
                                                    {"core", Unit::core},
                                                    {"numa", Unit::numa},
                                                    {"socket", Unit::socket},
                                                    {"package", Unit::socket}};
  const auto found = units.find(name);
  return found == units.end() ? Unit::unsaid : found->second;
}

bool set_binding(Binding& binding, const std::string& text) {
  const Words words = split(lower(text), ":,");
  if (words.empty()) return false;
  binding.bind_to = words[0] == "none" ? Unit::none : unit_named(words[0]);
  return binding.bind_to != Unit::unsaid &&
         std::all_of(words.begin() + 1, words.end(), [](const std::string& word) {
           return word == "overload-allowed" || word == "if-supported";
         });
}

int count_for(const char* option, std::string_view text) {
  return parse_count(text, option, 1, HostLimits().slots_of_one);
}

// [UNIT | slot | node | ppr:N:UNIT | ppr:N:node] [:PE=N] [:oversubscribe]
bool set_mapping(Options& options, const std::string& text) {
  Binding& binding = options.binding;
  const Words words = split(lower(text), ":,");
  auto word = words.begin();
  const bool is_ppr = words.size() >= 3 && *word == "ppr";
  binding.pes_per_unit = is_ppr ? count_for("--map-by ppr", words[1]) : 0;
  if (is_ppr) word += 2;
  if (word == words.end()) return false;
  if (!text.starts_with(':')) {
    const Unit unit = unit_named(*word);
    if (unit == Unit::unsaid && *word != "node" && (*word != "slot" || is_ppr)) return false;
    binding.map_by = unit;
    options.order = *word == "node" && !is_ppr ? Options::Order::by_node : Options::Order::by_slot;
    ++word;
  }
  for (; word != words.end(); ++word) {
    if (word->starts_with("pe=")) {
      binding.cpus_per_pe = count_for("--map-by PE", word->substr(3));
    } else if (*word != "oversubscribe") {
      return false;
    }
  }
  return true;
}

// Open MPI 4's layout, in which 1 is the job's number.
bool set_output(Options& options, std::string folder) {
  const char* job = "/1";
  if (const size_t colon = folder.rfind(':'); colon != std::string::npos) {
    const Words words = split(lower(folder.substr(colon + 1)), ",");
    const auto no_job = std::ranges::count(words, "nojobid");
    if (!words.empty() && no_job + std::ranges::count(words, "nocopy") == std::ssize(words)) {
      folder.resize(colon);
      if (no_job != 0) job = "";
    }
  }
  options.output_folder = folder + job;
  return !folder.empty();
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
  return name.find('/') != std::string::npos || name.starts_with("mpirun") ||
         name.starts_with("mpiexec") ||
         std::ranges::count(split("auto local prterun srun", kBlanks), name) != 0;
}

bool add_launcher_arguments(Options& options, const std::string& text) {
  const Words words = split(text, kBlanks);
  options.launcher_arguments.insert(options.launcher_arguments.end(), words.begin(), words.end());
  return true;
}

// Another option is suggested only for a slip of the hand, as it may well change the job.
std::string advice_for(const std::string& flag, const std::vector<cli::Option>& table) {
  const std::string typed = cli::undashed(flag);
  std::string advice = cat("--help lists the options, and ", kPassItOn);
  if (typed.size() <= 2) return advice;
  for (const cli::Option& option : table) {
    for (const std::string& name : split(option.names, kBlanks)) {
      const std::string known = cli::undashed(name);
      if (known.starts_with(typed) || edit_distance(typed, known) <= 1)
        return cat("the nearest is ", quote(name), "; ", advice);
    }
  }
  return advice;
}

std::vector<cli::Option> table_for(Options& options) {
  Part& part = options.parts.back();
  Binding& binding = options.binding;
  return {{"-n -np", "a number of PEs",
           [&](auto& text) { return (part.n_pes = parse_count(text, "-n", 1, kMostPes)), true; }},
          {"-N --npernode -ppn", "a number of PEs",
           [&](auto& text) { return (options.pes_per_host = count_for("-N", text)), true; }},
          {"--pernode", "", [&](auto&) { return (options.pes_per_host = 1), true; }},
          cli::mca(options.variables, SYSTOLE_LAUNCH_ENV_MCA),
          {"-x", "VAR or VAR=VALUE", [&](auto& text) { return export_variable(options, text); }},
          {"--host -H", "HOST[:N],...",
           [&](auto& text) { return add_host_list(part.hosts, text), true; }},
          {"--hostfile --machinefile", "a file's name",
           [&](auto& text) { return read_hostfile(options.hostfile, text), true; }},
          {"--map-by",
           cat("slot, node, socket, numa, core, hwthread or ppr:N:UNIT, and perhaps :PE=N (",
               kPassItOn, ")"),
           [&](auto& text) { return set_mapping(options, text); }},
          {"--bind-to", cat("none, hwthread, core, numa or socket (", kPassItOn, ")"),
           [&](auto& text) { return set_binding(binding, text); }},
          {"--cpus-per-proc --cpus-per-rank", "a number of cores",
           [&](auto& text) {
             return (binding.cpus_per_pe = count_for("--cpus-per-proc", text)), true;
           }},
          cli::toggle("--report-bindings", options.report_bindings),
          {"--wdir -wd", "a folder", [&](auto& text) { return !(part.folder = text).empty(); }},
          cli::toggle("--tag-output", options.tag_output),
          {"--output-filename", "a folder", [&](auto& text) { return set_output(options, text); }},
          {"--timeout", "a number of seconds above 0",
           [&](auto& text) { return set_timeout(options, text); }},
          {"--launcher", "auto, local, mpirun, mpiexec, prterun, srun or a path with a '/'",
           [&](auto& text) { return set_launcher(options, text); }},
          {"--launcher-args", "words for the launcher",
           [&](auto& text) { return add_launcher_arguments(options, text); }},
          {"--oversubscribe --allow-run-as-root", "", [](auto&) { return true; }},
          cli::query("--help -h", options.wants_help),
          cli::query("--version -V", options.wants_version)};
}

// Open MPI applies these to one part, so taking them for the whole job would misplace its PEs.
void refuse_placement(std::vector<cli::Option>& table) {
  for (cli::Option& option : table) {
    const std::string name = split(option.names, kBlanks).front();
    if (name != "--hostfile" && name != "--map-by" && name != "-N" && name != "--pernode") continue;
    option.set = [name](const std::string&) -> bool {
      throw Error(
          name +
          " applies to the whole job, so it goes before the first program; --host places one part");
    };
  }
}

void check_parts(const std::vector<Part>& parts) {
  const auto has_hosts = [](const Part& part) { return !part.hosts.all().empty(); };
  const bool each_needs_hosts = std::any_of(parts.begin() + 1, parts.end(), has_hosts);
  int64_t total = 0;
  for (const Part& part : parts) {
    const std::string name = quote(excerpt(part.command[0]));
    if (!part.n_pes)
      throw Error("with ':' each program needs its own -n, and " + name + " has none");
    if (each_needs_hosts && !has_hosts(part)) {
      throw Error("--host goes before the first program or before each, and " + name + " has none");
    }
    total += *part.n_pes;
  }
  if (total > kMostPes) throw Error(cat("the programs have more than ", kMostPes, " PEs"));
}

void check_binding(const Options& options) {
  const Binding& binding = options.binding;
  if (binding.cpus_per_pe != 0 && binding.bind_to >= Unit::numa) {
    throw Error("--cpus-per-proc and PE=N bind to cores or hardware threads, so drop --bind-to");
  }
  if (binding.pes_per_unit != 0 && options.pes_per_host != 0) {
    throw Error("-N and --map-by ppr both give the PEs of a host, so drop one");
  }
}

}  // namespace

Options parse_options(const Words& arguments) {
  Options options;
  for (Words rest = arguments;;) {
    Part& part = options.parts.emplace_back();
    part.folder = options.parts[0].folder;
    std::vector<cli::Option> table = table_for(options);
    if (options.parts.size() > 1) refuse_placement(table);
    rest = cli::parse(rest, table, cli::Operands::kLast,
                      [&](auto& flag) { return advice_for(flag, table); });
    if (options.wants_help || options.wants_version) return options;
    const auto colon = std::ranges::find(rest, ":");
    part.command.assign(rest.begin(), colon);
    if (part.command.empty()) {
      throw Error(options.parts.size() == 1
                      ? "no program to run: write oshrun -n N PROGRAM, or see oshrun --help"
                      : "no program after ':', which separates the programs of a job");
    }
    if (colon == rest.end()) break;
    rest.erase(rest.begin(), colon + 1);
  }
  if (options.parts.size() > 1) check_parts(options.parts);
  check_binding(options);
  return options;
}

const char* const kUsage =
    R"(Usage: oshrun [OPTION]... [--] PROGRAM [ARGUMENT]... [: -n N PROGRAM [ARGUMENT]...]...
Runs an OpenSHMEM job. For other hosts or MPI it calls mpirun, and under Slurm srun.

  -n N                   run N PEs (default: one for each core, or the hosts' slots)
  -N N                   run N PEs on each host
  --mca NAME VALUE       set a parameter; systole_info lists them
  -x VAR[=VALUE]         set a variable for the PEs, or pass it to other hosts
  --host HOST[:N],...    the hosts and their slots (default: the batch job's)
  --hostfile FILE        the same from a file of `HOST slots=N` lines; --host selects
  --map-by POLICY        slot (default), node, UNIT or ppr:N:UNIT, and perhaps :PE=N
  --bind-to UNIT|none    a UNIT is hwthread, core, numa or socket
  --cpus-per-proc N      bind each PE to N cores
  --report-bindings      show each PE's host and CPUs
  --wdir FOLDER          run the PEs there
  --tag-output           start each line of output with the PE's number
  --output-filename DIR  write each PE's output to DIR/1/rank.N/stdout and stderr
  --timeout SECONDS      end the job with status 124 after this time
  --launcher NAME        auto (default), local, mpirun, mpiexec, prterun, srun, or a path
  --launcher-args WORDS  more options for that launcher, separated by blanks
  --oversubscribe        no effect: more PEs than cores are always allowed
  --allow-run-as-root    no effect
  --help                 show this text
  --version              show the version

-np means -n, and --npernode and -ppn mean -N. The exit status is the one given to
shmem_global_exit, or else that of the first PE to fail: 128 + the signal if it was killed.
)";

}  // namespace systole::oshrun
