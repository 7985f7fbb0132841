#include "runtime/tools/oshrun/parameters.hpp"

#include <systole/private/launch.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "framework/base/catalog.hpp"
#include "framework/base/named_files.hpp"
#include "framework/util/paths.hpp"
#include "framework/util/text.hpp"
#include "runtime/tools/child.hpp"

namespace systole::oshrun {
namespace {

constexpr std::string_view kAnswerMark = "systole-needs ";
constexpr std::chrono::duration<double> kTimeToLoad{10};

Settings settings_of(const Options& options) {
  Settings settings = Settings::gather(Paths::of_program().etc);
  for (const std::string_view prefix : {"SYSTOLE_MCA_", SYSTOLE_LAUNCH_ENV_MCA}) {
    for (const auto& [name, value] : options.variables) {
      if (name.starts_with(prefix)) settings.add_option(name.substr(prefix.size()), value);
    }
  }
  return settings;
}

// For the parameters that the base declares. It gets no folder to load components from.
Catalog bare_catalog(const Options& options) {
  Settings settings = settings_of(options);
  settings.add_option("base_component_path", "");
  return {std::move(settings), "/dev/null"};
}

bool affects_selection(const Setting& setting) {
  return setting.name.ends_with("_priority") ||
         std::ranges::count(frameworks(), setting.name, &Framework::name) != 0;
}

bool needs_mpirun(const Component& component) {
  return (component.table.flags & SYSTOLE_MCA_NEEDS_MPIRUN) != 0;
}

// Whether the filter names it, or the user has put it above all that work without mpirun, or there
// is none of those.
bool is_asked_for(const Component& wanted, const Catalog& catalog) {
  const Filter& filter = catalog.filter(*wanted.framework);
  if (!filter.allows(wanted.name)) return false;
  if (!filter.excludes) return true;
  const Param& priority = *wanted.priority;
  return std::ranges::none_of(catalog.components(), [&](const Component& rival) {
    constexpr uint32_t kNoRival = SYSTOLE_MCA_NEEDS_MPIRUN | SYSTOLE_MCA_WRAPS | SYSTOLE_MCA_DEVICE;
    // A plugin may be a wrapper without saying so, and a raised priority shows what the user wants.
    const bool may_wrap = rival.file.parent_path() != wanted.file.parent_path() &&
                          priority.number > wanted.table.priority;
    return rival.framework == wanted.framework && filter.allows(rival.name) &&
           (rival.table.flags & kNoRival) == 0 && !may_wrap &&
           (priority.is_default() || rival.priority->number >= priority.number);
  });
}

// A plugin may print, crash or hang as it loads. The PEs will show that, and oshrun must not.
std::optional<std::string> ask_in_child(const Settings& settings, Child::Clock::duration limit) {
  Child child([&] {
    const Catalog catalog(settings, Paths::of_program().lib / "systole");
    for (const Component& each : catalog.components()) {
      if (needs_mpirun(each) && is_asked_for(each, catalog))
        std::puts(cat("\n", kAnswerMark, each.framework->name, "/", each.name).c_str());
    }
  });
  const auto deadline = Child::Clock::now() + limit;
  while (const std::optional<std::string> line = child.line(deadline)) {
    if (line->starts_with(kAnswerMark)) return line->substr(kAnswerMark.size());
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> component_needing_mpirun(const Options& options) {
  const Settings settings = settings_of(options);
  // By default none is chosen, and a plain job should not wait for the components to load.
  if (std::ranges::none_of(with_named_files(settings).list, affects_selection)) return std::nullopt;
  const auto limit = std::min(options.timeout.value_or(kTimeToLoad), kTimeToLoad);
  // Child resets SIGCHLD, which the PEs inherit as oshrun got it.
  const auto given = std::signal(SIGCHLD, SIG_DFL);
  auto answer = ask_in_child(settings, std::chrono::ceil<Child::Clock::duration>(limit));
  std::signal(SIGCHLD, given);
  return answer;
}

bool speaks_pmix(const Options& options) {
  const Catalog catalog = bare_catalog(options);
  const Filter& boot =
      catalog.filter(**std::ranges::find(frameworks(), std::string_view("boot"), &Framework::name));
  return (boot.allows("pmix") || !boot.allows("pmi")) &&
         access((Paths::of_program().lib / "systole/mca_pmix.so").c_str(), F_OK) == 0;
}

std::chrono::seconds peer_timeout(const Options& options) {
  return std::chrono::seconds(bare_catalog(options).peer_timeout());
}

}  // namespace systole::oshrun
