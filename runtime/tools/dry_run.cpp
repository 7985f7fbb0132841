#include "runtime/tools/dry_run.hpp"

#include <shmem.h>
#include <systole/inspect.h>
#include <systole/private/launch.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "framework/util/text.hpp"
#include "runtime/tools/child.hpp"
#include "runtime/tools/exec.hpp"

namespace systole {
namespace {

constexpr std::string_view kFaultMark = "systole-fault ";
constexpr std::chrono::seconds kTimeLimit{20};

void pass_on(const std::string& name, const std::string& value) {
  setenv((SYSTOLE_LAUNCH_ENV_MCA + name).c_str(), value.c_str(), 1);
}

// It must not join a job that the tool was called from, write traces, or end on a fault.
void isolate(const Catalog& catalog) {
  forget_launcher();
  unsetenv("SHMEM_SYMMETRIC_SIZE");
  unsetenv("SMA_SYMMETRIC_SIZE");

  for (const Param& param : catalog.params().all()) {
    const bool stays = !param.name.starts_with("base_") || param.name == "base_component_path";
    if (!stays || !param.is_default())
      pass_on(param.name, stays ? param.text : param.default_value);
  }
  for (const Framework* framework : frameworks()) {
    if (!catalog.filter(*framework).excludes) pass_on(framework->name, "");
  }
}

// What is wrong with the component, or nothing.
std::string fault_of(const Component& component, const Filter& filter) {
  int faulty = 0;
  const char* reason =
      systole_inspect_reason(component.framework->name, component.name.c_str(), &faulty);
  if (faulty != 0) return reason;
  // This job may have had no need of it, where a larger one would. Its query could start a network.
  const systole_mca_component_t& table = component.table;
  if (reason == nullptr || table.on_demand == 0 || table.init == nullptr) return {};
  if (filter.excludes && !filter.allows(component.name)) return {};
  const char* failure = table.init(systole_inspect_services(), component.slot);
  return failure != nullptr ? cat("its init failed: ", failure) : "";
}

// It never finalizes: the process ends here.
void try_components(const Catalog& catalog) {
  isolate(catalog);
  shmem_init();
  size_t index = 0;
  for (const Component& component : catalog.components()) {
    std::string fault = fault_of(component, catalog.filter(*component.framework));
    std::ranges::replace(fault, '\n', ' ');
    if (!fault.empty()) std::printf("\n%s\n", cat(kFaultMark, index, " ", fault).c_str());
    std::fflush(stdout);
    ++index;
  }
}

}  // namespace

DryRun dry_run_job(const Catalog& catalog) {
  DryRun result;
  Child child([&] { try_components(catalog); });
  const auto deadline = Child::Clock::now() + kTimeLimit;
  std::string said;
  while (const std::optional<std::string> line = child.line(deadline)) {
    if (line->starts_with(kFaultMark)) {
      size_t digits = 0;
      const Component& component =
          catalog.components().at(std::stoul(line->substr(kFaultMark.size()), &digits));
      result.faults.push_back({component.framework, component.name, component.file,
                               line->substr(kFaultMark.size() + digits + 1)});
    } else if (!line->empty()) {
      said += "\n  " + *line;
    }
  }
  const bool hung = child.timed_out();
  // The catalog's own errors would explain the failure better.
  if (const int status = child.finish(); status != 0 && catalog.errors().empty()) {
    result.failure = cat("a job of one PE, started to try the components, ",
                         hung ? "hangs" : cat("ends with status ", status), said);
  }
  return result;
}

}  // namespace systole
