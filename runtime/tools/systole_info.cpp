// systole_info: lists the components and parameters that a job started here would see.
#include <systole/private/options.hpp>

#include <algorithm>
#include <cstdio>

#include "framework/base/catalog.hpp"
#include "framework/util/paths.hpp"
#include "framework/util/text.hpp"
#include "runtime/tools/dry_run.hpp"

namespace {

using namespace systole;

constexpr const char* kUsage =
    R"(usage: systole_info [--all] [--parsable] [--param NAME-OR-FRAMEWORK] [--mca NAME VALUE]

Lists the components that were found, and the value of every parameter.
  --all             also show each parameter's type, default, source and help
  --param NAME      show only this parameter, or those of a framework, a component or "base"
  --parsable        print lines of fields separated by ':'
  --mca NAME VALUE  set a parameter, as for oshrun
  --help            show this text
  --version         show the version
)";

struct Options {
  bool all = false;
  bool parsable = false;
  std::vector<std::string> wanted;
};

void print(const std::string& line) { std::puts(line.c_str()); }

void complain(const char* kind, const std::string& text) {
  std::fflush(stdout);
  std::fprintf(stderr, "systole_info: %s: %s\n", kind, text.c_str());
}

std::string type_of(const Param& param) {
  return cat(type_name(param.type), param.choices.empty() ? "" : " (" + join(param.choices) + ")");
}

void show(const Param& param, const Options& options) {
  const std::string source = param.is_default() ? "default" : param.source;
  if (!options.parsable && !options.all && options.wanted.empty()) {
    print(cat("  ", param.name, " = ", param.text,
              param.is_default() ? "" : "  (from " + source + ")"));
    return;
  }
  std::vector<std::pair<const char*, std::string>> fields = {{"type", type_of(param)},
                                                             {"default", param.default_value},
                                                             {"source", source},
                                                             {"help", param.help}};
  if (param.type == SYSTOLE_MCA_SIZE) fields.insert(fields.begin(), {"bytes", cat(param.number)});
  if (!param.old_names.empty()) fields.emplace_back("old_names", join(param.old_names));

  print(options.parsable ? cat("param:", param.name, ":value:", param.text)
                         : cat("  ", param.name, " = ", param.text));
  for (const auto& [field, value] : fields) {
    print(options.parsable
              ? cat("param:", param.name, ":", field, ":", value)
              : cat("      ", padded(cat(field, ":"), 11), value.empty() ? "(empty)" : value));
  }
}

void show_components(const Catalog& catalog, const std::vector<Skipped>& faulty,
                     const Options& options) {
  if (!options.parsable) print("Systole " SYSTOLE_VERSION "\n\nComponents");
  for (const Framework* framework : frameworks()) {
    for (const Component& component : catalog.components()) {
      const auto is_it = [&](const Skipped& skipped) {
        return skipped.framework == framework && skipped.file == component.file;
      };
      if (component.framework != framework || std::ranges::any_of(faulty, is_it)) continue;
      const char* help = component.table.help != nullptr ? component.table.help : "";
      if (options.parsable) {
        print(cat("component:", framework->name, ":", component.name, ":", component.priority->text,
                  ":", component.file.string()));
        continue;
      }
      print(cat("  ", padded(framework->name, 9), padded(component.name, 10), "priority ",
                padded(component.priority->text, 5), help));
      if (options.all) print(cat("           ", component.file.string()));
    }
  }
  for (const Skipped& skipped : faulty) {
    const char* framework = skipped.framework != nullptr ? skipped.framework->name : "*";
    print(options.parsable ? cat("skipped:", framework, ":", skipped.name, ":",
                                 skipped.file.string(), ":", skipped.reason)
                           : cat("  ", padded(framework, 9), padded(skipped.name, 10), "skipped ",
                                 skipped.file.string(), ": ", skipped.reason));
  }
}

void show_wanted(const Params& params, const std::string& name, const Options& options) {
  const Param* exact = params.find(name);
  bool found = false;
  for (const Param& param : params.all()) {
    // A framework's name is a parameter, and the start of its components' too.
    const bool is_group = exact == nullptr || name.find('_') == std::string::npos;
    if (&param == exact || name == "all" || (is_group && param.name.starts_with(name + "_"))) {
      show(param, options);
      found = true;
    }
  }
  if (found) return;
  const std::string near = nearest(name, params.names());
  throw Error(cat("there is no parameter or framework '", name, "'; ",
                  near.empty() ? "--param all lists them" : cat("did you mean ", near, "?")));
}

int run(const cli::Words& arguments) {
  Options options;
  cli::Pairs given;
  bool help = false;
  bool version = false;
  cli::parse(arguments,
             {cli::toggle("--all -a", options.all),
              cli::toggle("--parsable --parseable", options.parsable),
              cli::list("--param", "the name of a parameter or framework", options.wanted),
              cli::mca(given), cli::query("--help -h", help), cli::query("--version", version)});
  if (help || version) {
    std::fputs(help ? kUsage : "Systole " SYSTOLE_VERSION "\n", stdout);
    return 0;
  }

  const Paths paths = Paths::of_program();
  Settings settings = Settings::gather(paths.etc);
  for (const auto& [name, value] : given) settings.add_option(name, value);
  const Catalog catalog(std::move(settings), paths.lib / "systole");
  for (const std::string& warning : catalog.warnings()) complain("warning", warning);
  std::vector<std::string> errors = catalog.errors();
  if (options.wanted.empty()) {
    const DryRun dry_run = dry_run_job(catalog);
    if (!dry_run.failure.empty()) complain("warning", dry_run.failure);
    std::vector<Skipped> faulty = catalog.skipped();
    for (const Skipped& fault : dry_run.faults) {
      faulty.push_back(fault);
      const Filter& filter = catalog.filter(*fault.framework);
      if (!filter.excludes && filter.allows(fault.name))
        errors.push_back(filter.refusal(fault.file, fault.reason));
    }
    show_components(catalog, faulty, options);
    if (!options.parsable) print("\nParameters");
    for (const Param& param : catalog.params().all()) show(param, options);
  }
  for (const std::string& name : options.wanted)
    show_wanted(catalog.params(), lower(name), options);
  for (const std::string& error : errors) complain("error", error);
  return errors.empty() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    complain("error", error.what());
    return 2;
  }
}
