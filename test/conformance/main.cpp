// systole_check: runs a framework's conformance suite against one component.
#include <systole/private/options.hpp>

#include <algorithm>
#include <climits>
#include <cstdio>

#include "framework/base/catalog.hpp"
#include "framework/util/paths.hpp"
#include "framework/util/text.hpp"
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
  cli::Pairs settings;
  cli::Words words;
  cli::Words rules;
  cli::Words launch_options;
  uint64_t n_pes = 0;
  uint64_t timeout = 30;
  bool lists = false;
  bool verbose = false;
  bool wants_help = false;
  bool wants_version = false;
};

Command parse(const cli::Words& arguments) {
  Command command;
  const auto for_oshrun = [&](const char* flag) {
    return cli::Option{flag, "a value, as for oshrun", [&command, flag](const std::string& value) {
                         command.launch_options.insert(command.launch_options.end(), {flag, value});
                         return true;
                       }};
  };
  command.words = cli::parse(
      arguments,
      {cli::mca(command.settings), cli::list("--rule", "a rule's name", command.rules),
       cli::toggle("--list", command.lists), cli::number("-n -np", command.n_pes, 2, kMostPes),
       cli::number("--timeout", command.timeout, 1, 86400),
       cli::toggle("--verbose", command.verbose), for_oshrun("--host"), for_oshrun("--hostfile"),
       for_oshrun("--launcher"), for_oshrun("-x"), cli::query("--help -h", command.wants_help),
       cli::query("--version", command.wants_version)},
      cli::Operands::kAnywhere);
  return command;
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

Status check(const Command& command) {
  if (command.words.size() != 2 && (!command.lists || command.words.size() != 1))
    throw Error("give a framework and a component, as in 'systole_check rma basic'; see --help");
  const Framework& framework = framework_named(command.words.front());
  const std::vector<Rule> rules = chosen_rules(framework, command.rules);
  if (command.lists) {
    for (const Rule& rule : rules) std::puts((padded(rule.name, 17) + rule.promise).c_str());
    return kConforms;
  }

  const Paths paths = Paths::of_program();
  Settings settings = Settings::gather(paths.etc);
  cli::Words options = command.launch_options;
  for (const auto& [name, value] : command.settings) {
    settings.add_option(name, value);
    options.insert(options.end(), {"--mca", name, value});
  }
  const Catalog catalog(std::move(settings), paths.lib / "systole");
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
                .n_pes = command.n_pes != 0 ? static_cast<int>(command.n_pes) : (threads ? 2 : 3),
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
  const Command command = parse({arguments.begin(), arguments.end()});
  if (!command.wants_help && !command.wants_version) return check(command);
  std::fputs(command.wants_help ? kUsage : "Systole " SYSTOLE_VERSION "\n", stdout);
  return 0;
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
