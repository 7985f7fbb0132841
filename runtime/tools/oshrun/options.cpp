#include "runtime/tools/oshrun/options.hpp"

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "framework/util/text.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// One use of a flag: its name as typed, and its values.
struct Use {
  std::string flag;
  std::vector<std::string_view> values;
};

struct Flag {
  std::string_view names;   // the first is shown; each is accepted with one dash or two
  std::string_view values;  // a word for each value that it takes
  std::string_view help;
  void (*apply)(Options&, const Use&);
};

void set_parameter(Options& options, const Use& use) {
  const std::string name(use.values[0]);
  if (name.empty() || name.starts_with('-') || name.find('=') != std::string::npos) {
    throw Error(use.flag + " needs NAME VALUE as two words, and " + quote(name) + " is not a name");
  }
  options.variables.emplace_back(SYSTOLE_LAUNCH_ENV_MCA + name, use.values[1]);
}

void export_variable(Options& options, const Use& use) {
  const std::string_view text = use.values[0];
  const size_t equals = text.find('=');
  const std::string name(text.substr(0, equals));
  if (name.empty() || name.starts_with('-')) {
    throw Error(use.flag + " needs VAR or VAR=VALUE, not " + quote(text));
  }
  if (equals != std::string::npos) {
    options.variables.emplace_back(name, text.substr(equals + 1));
  } else if (std::getenv(name.c_str()) == nullptr) {
    std::fprintf(stderr, "oshrun: warning: -x %s has no effect: that variable is not set\n",
                 name.c_str());
  } else {
    options.exported.push_back(name);
  }
}

void set_binding(Options& options, const Use& use) {
  if (use.values[0] != "core" && use.values[0] != "none") {
    throw Error(use.flag + " takes core or none, not " + quote(use.values[0]));
  }
  options.bind_to = use.values[0] == "core" ? BindTo::core : BindTo::none;
}

void set_timeout(Options& options, const Use& use) {
  const std::string_view text = use.values[0];
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || !std::isfinite(seconds) || seconds <= 0) {
    throw Error(use.flag + " needs a number of seconds above 0, not " + quote(text));
  }
  constexpr double kLongest = 1e9;  // thirty years; much more would overflow the clock
  options.timeout.emplace(std::min(seconds, kLongest));
}

void set_launcher(Options& options, const Use& use) {
  const std::string_view name = use.values[0];
  if (name.find('/') == std::string::npos &&
      std::ranges::count(split("auto local mpirun prterun srun", kBlanks), name) == 0) {
    throw Error(use.flag + " takes auto, local, mpirun, prterun, srun or a path with a '/', not " +
                quote(name));
  }
  options.launcher = name;
}

void ignore(Options& /*options*/, const Use& /*use*/) {}

constexpr auto kFlags = std::to_array<Flag>({
    {"-n -np", "N", "run N PEs (default: one for each core, or the hosts' slots)",
     [](Options& o, const Use& use) {
       o.n_pes = parse_count(use.values[0], use.flag, 1, kMostPes);
     }},
    {"--mca", "NAME VALUE", "set a parameter; systole_info lists them", set_parameter},
    {"-x", "VAR[=VALUE]", "set a variable for the PEs, or pass it to other hosts", export_variable},
    {"--host -H", "HOST[:N],...", "the hosts and their slots",
     [](Options& o, const Use& use) { add_host_list(o.hosts, use.values[0]); }},
    {"--hostfile --machinefile", "FILE", "the same from a file of `HOST slots=N` lines",
     [](Options& o, const Use& use) { read_hostfile(o.hosts, std::string(use.values[0])); }},
    {"--bind-to", "core|none", "give each PE its share of the cores (default), or do not",
     set_binding},
    {"--tag-output", "", "start each line of output with the PE's number",
     [](Options& o, const Use&) { o.tag_output = true; }},
    {"--timeout", "SECONDS", "end the job with status 124 after this time", set_timeout},
    {"--launcher", "NAME", "auto (default), local, mpirun, prterun, srun, or a path", set_launcher},
    {"--oversubscribe", "", "no effect: more PEs than cores are always allowed", ignore},
    {"--allow-run-as-root", "", "no effect", ignore},
    {"--help -h", "", "show this text",
     [](Options& o, const Use&) { o.action = Options::Action::help; }},
    {"--version -V", "", "show the version",
     [](Options& o, const Use&) { o.action = Options::Action::version; }},
});

std::string_view undashed(std::string_view name) {
  return name.substr(name.starts_with("--") ? 2 : 1);
}

const Flag& find_flag(std::string_view typed) {
  std::string_view nearest;
  size_t least = SIZE_MAX;
  for (const Flag& flag : kFlags) {
    for (const std::string_view name : split(flag.names, kBlanks)) {
      size_t distance = edit_distance(undashed(typed), undashed(name));
      if (distance == 0) return flag;
      // An abbreviation is far from its flag in messages, but not in meaning.
      if (undashed(typed).size() > 2 && undashed(name).starts_with(undashed(typed))) distance = 1;
      if (distance < least) {
        least = distance;
        nearest = name;
      }
    }
  }
  throw Error("unknown option " + quote(typed) + "; the nearest is " + quote(nearest) +
              ", and --help lists them all");
}

}  // namespace

Options parse_options(const std::vector<std::string_view>& arguments) {
  Options options;
  auto next = arguments.begin();
  while (next != arguments.end() && next->starts_with('-')) {
    const std::string_view word = *next++;
    if (word == "--") break;
    const size_t equals = word.find('=');
    Use use{.flag = std::string(word.substr(0, equals)), .values = {}};
    const Flag& flag = find_flag(use.flag);
    const size_t wanted = split(flag.values, kBlanks).size();
    if (equals != std::string::npos) use.values.push_back(word.substr(equals + 1));
    if (use.values.size() > wanted) throw Error(use.flag + " takes no value: " + quote(word));
    while (use.values.size() < wanted && next != arguments.end()) use.values.push_back(*next++);
    if (use.values.size() < wanted) {
      throw Error(use.flag + " lacks a value: write " + use.flag + " " + std::string(flag.values));
    }
    flag.apply(options, use);
    if (options.action != Options::Action::run) return options;
  }
  options.command.assign(next, arguments.end());
  if (options.command.empty()) {
    throw Error("no program to run: write oshrun -n N PROGRAM, or see oshrun --help");
  }
  if (!options.n_pes) options.n_pes = options.hosts.pes_asked_for();
  if (options.n_pes) options.hosts.check_room_for(*options.n_pes);
  return options;
}

std::string usage() {
  constexpr size_t kHelpColumn = 25;
  std::string text =
      "Usage: oshrun [OPTION]... [--] PROGRAM [ARGUMENT]...\n"
      "Runs an OpenSHMEM job. For other hosts or MPI it calls mpirun, and under Slurm srun.\n\n";
  for (const Flag& flag : kFlags) {
    std::string line = "  ";
    line.append(split(flag.names, kBlanks)[0])
        .append(" ")
        .append(flag.values)
        .resize(kHelpColumn, ' ');
    text.append(line).append(flag.help).append("\n");
  }
  return text +
         "\n-np means -n. The exit status is the one given to shmem_global_exit, or else that of\n"
         "the first PE to fail: 128 + the signal if it was killed.\n";
}

}  // namespace systole::oshrun
