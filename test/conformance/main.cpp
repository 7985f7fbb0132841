// systole_check: runs a framework's conformance suite against one component.
#include <algorithm>
#include <climits>
#include <cstdio>

#include "framework/base/catalog.hpp"
#include "framework/util/paths.hpp"
#include "framework/util/text.hpp"
#include "framework/util/values.hpp"
#include "test/conformance/report.hpp"

namespace systole::check {
namespace {

constexpr const char* kUsage = R"(usage: systole_check [OPTION]... FRAMEWORK COMPONENT
       systole_check --list FRAMEWORK

Runs the framework's conformance suite in jobs of its own, with the component as the winner.
FRAMEWORK is boot, device, rma, atomic, channel, sched or coll.
  --mca NAME VALUE  set a parameter, such as base_component_path
  --rule NAME       check only this rule; may be repeated
  --list            print the framework's rules
  -n N              use 2 to 16 PEs; by default 3, and then 2 with threads
  --timeout S       a rule that takes longer counts as a hang; 30 by default
  --verbose         show the jobs' own output
  --host H[:N],...  as for oshrun, like the next three
  --hostfile FILE
  --launcher NAME
  -x VAR[=VALUE]
  --help            print this text
  --version         print the version

Exit status: 0 if it keeps every rule, 1 if it breaks one, 2 for a mistake in the command, and 77
if the component declines to run here.
)";

struct Command {
  Settings settings;
  std::vector<std::string> words;
  std::vector<std::string> rules;
  std::vector<std::string> launch_options;
  int n_pes = 0;
  int timeout = 30;
  bool lists = false;
  bool verbose = false;
};

void parse(std::span<char*> arguments, Command& command) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string flag = arguments[i];
    const auto value = [&] {
      if (++i == arguments.size()) throw Error(flag + " needs a value; see --help");
      return std::string(arguments[i]);
    };
    const auto number = [&](int least, int most) {
      const std::string text = value();
      const int64_t found = parse_integer(text).value_or(least - 1);
      if (found >= least && found <= most) return static_cast<int>(found);
      throw Error(cat(flag, " takes a number from ", least, " to ", most, ", not '", text, "'"));
    };
    if (flag == "--mca" || flag == "-mca") {
      const std::string name = value();
      command.launch_options.insert(command.launch_options.end(), {"--mca", name, value()});
      command.settings.add_option(name, command.launch_options.back());
    } else if (flag == "--host" || flag == "--hostfile" || flag == "--launcher" || flag == "-x") {
      command.launch_options.insert(command.launch_options.end(), {flag, value()});
    } else if (flag == "--rule") {
      command.rules.push_back(value());
    } else if (flag == "-n" || flag == "-np") {
      command.n_pes = number(2, kMostPes);
    } else if (flag == "--timeout") {
      command.timeout = number(1, 86400);
    } else if (flag == "--list" || flag == "--verbose") {
      (flag == "--list" ? command.lists : command.verbose) = true;
    } else if (flag.starts_with('-')) {
      throw Error(cat("unknown option '", flag, "'; see --help"));
    } else {
      command.words.push_back(flag);
    }
  }
  if (command.words.size() != 2 && (!command.lists || command.words.size() != 1))
    throw Error("give a framework and a component, as in 'systole_check rma basic'; see --help");
}

const Framework& framework_named(const std::string& name) {
  std::vector<std::string> names;
  for (const Framework* framework : frameworks()) {
    if (lower(name) == framework->name) return *framework;
    names.emplace_back(framework->name);
  }
  throw Error(cat("there is no framework '", name, "'; those that exist are: ", join(names)));
}

std::vector<Rule> chosen_rules(const Framework& framework, const std::vector<std::string>& wanted) {
  std::vector<Rule> rules = rules_of(framework.name);
  for (const std::string& name : wanted) {
    if (std::ranges::find(rules, name, &Rule::name) != rules.end()) continue;
    throw Error(cat(framework.name, " has no rule '", name, "'; --list shows them"));
  }
  std::erase_if(rules, [&](const Rule& rule) {
    return !wanted.empty() && rule.run != nullptr && std::ranges::count(wanted, rule.name) == 0;
  });
  return rules;
}

Status check(Command& command, const Paths& paths) {
  const Framework& framework = framework_named(command.words.front());
  const std::vector<Rule> rules = chosen_rules(framework, command.rules);
  if (command.lists) {
    for (const Rule& rule : rules) std::puts((padded(rule.name, 17) + rule.promise).c_str());
    return kConforms;
  }

  const Catalog catalog(std::move(command.settings), paths.lib / "systole");
  const std::string name = lower(command.words.back());
  const std::string subject = cat(framework.name, "/", name);
  Report report(rules);
  for (const Skipped& skipped : catalog.skipped()) {
    if (lower(skipped.name) != name || !skipped.could_serve(framework) || skipped.is_duplicate)
      continue;
    report.note({kStart.name, Verdict::kBroken, skipped.reason}, skipped.file);
    return report.print(subject);
  }
  for (const std::string& warning : catalog.warnings())
    std::fprintf(stderr, "systole_check: warning: %s\n", warning.c_str());
  if (!catalog.errors().empty()) throw Error(catalog.errors().front());
  const auto component = std::ranges::find_if(catalog.components(), [&](const Component& it) {
    return it.framework == &framework && lower(it.name) == name;
  });
  if (component == catalog.components().end()) {
    throw Error(cat("there is no ", framework.name, " component named '", name,
                    "'; those that exist are: ", join(catalog.names_in(framework)),
                    ". For a folder of your own, set base_component_path"));
  }

  std::vector<std::string>& options = command.launch_options;
  options.insert(options.end(), {"--mca", component->priority->name, cat(INT_MAX)});
  // A list that allows it stays, and says what lies below it.
  if (!catalog.filter(framework).allows(name))
    options.insert(options.end(), {"--mca", framework.name, ""});
  std::printf("checking %s in %s\n", subject.c_str(), component->file.c_str());
  for (const bool threads : {false, true}) {
    report.run({.oshrun = std::filesystem::canonical("/proc/self/exe").replace_filename("oshrun"),
                .launch_options = options,
                .framework = framework.name,
                .component = component->name,
                .n_pes = command.n_pes != 0 ? command.n_pes : (threads ? 2 : 3),
                .threads = threads,
                .limit = std::chrono::seconds(command.timeout),
                .echoes = command.verbose});
  }
  if (!report.absence) return report.print(subject);
  std::printf("%s cannot be checked here: %s\n", subject.c_str(), report.absence->c_str());
  return kDeclines;
}

int run_tool(std::span<char*> arguments) {
  if (!arguments.empty() && arguments.front() == kAsPe) return run_as_pe(arguments.subspan(1));
  for (const std::string_view flag : arguments) {
    if (flag != "--help" && flag != "-h" && flag != "--version") continue;
    std::fputs(flag == "--version" ? "Systole " SYSTOLE_VERSION "\n" : kUsage, stdout);
    return 0;
  }
  const Paths paths = Paths::of_program();
  Command command{.settings = Settings::gather(paths.etc)};
  parse(arguments, command);
  return check(command, paths);
}

}  // namespace
}  // namespace systole::check

int main(int argc, char** argv) {
  try {
    return systole::check::run_tool({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "systole_check: error: %s\n", error.what());
    return systole::check::kMisused;
  }
}
