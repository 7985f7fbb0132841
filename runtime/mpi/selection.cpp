#include "runtime/mpi/selection.hpp"

#include <algorithm>

#include "framework/base/catalog.hpp"
#include "framework/diag/messages.hpp"
#include "framework/sched/sched.hpp"
#include "framework/util/paths.hpp"

namespace systole::active {
namespace {

// Taken at load time: the library's path may be relative, and the program may change folder.
const Paths& own_paths() {
  static const auto* const found = new Paths(Paths::of_library());
  return *found;
}
[[gnu::constructor]] void find_own_paths() { own_paths(); }

const void* query_of(const Component& component) {
  return Library(component.file).symbol(cat("mca_sched_", component.name, "_on_mpi"));
}

systole_sched_mpi_module_t module_of(const Component& component) {
  const void* symbol = query_of(component);
  if (symbol == nullptr) throw Error("it does not work on MPI's communicators");
  const char* reason = "no reason given";
  const void* offered =
      reinterpret_cast<systole_sched_mpi_query_t*>(const_cast<void*>(symbol))(&reason);
  if (offered == nullptr) throw Error(cat("declined: ", reason));
  systole_sched_mpi_module_t module;
  copy_table(&module, SYSTOLE_SCHED_MPI_VERSION, offered, sizeof module);
  if (module.create == nullptr || module.destroy == nullptr || module.start == nullptr ||
      module.test == nullptr || module.wait == nullptr) {
    throw Error(cat("refused ", component.file.string(), ": its table lacks an operation"));
  }
  return module;
}

systole_sched_mpi_module_t select(const Catalog& catalog) {
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (const std::string& warning : catalog.warnings()) {
    if (rank == 0) say("warning: " + warning);
  }
  if (const auto errors = catalog.errors(); !errors.empty())
    throw Error(join(errors, "\n  also: "));

  std::vector<const Component*> candidates;
  for (const Component& component : catalog.components()) {
    if (component.framework == &kSched) candidates.push_back(&component);
  }
  std::ranges::stable_sort(candidates, std::greater(), [](auto* c) { return c->priority->number; });
  // A list that names no component with the table is a choice for native schedules alone.
  const Filter& filter = catalog.filter(kSched);
  const bool filters = filter.excludes || std::ranges::any_of(candidates, [&](auto* c) {
                         return filter.allows(c->name) && query_of(*c) != nullptr;
                       });
  std::string reasons;
  for (const Component* component : candidates) {
    try {
      const bool allowed = filter.allows(component->name);
      if (filters && !allowed) throw Error("left out by " + filter.param->describe());
      const systole_sched_mpi_module_t module = module_of(*component);
      if (!allowed) {
        reasons += cat("\n  ", filter.param->describe(), " names none that works on MPI");
      }
      if (catalog.verbose() && rank == 0) {
        say(cat("sched ", component->name, ": selected for active-schedule.h (priority ",
                component->priority->number, ")", reasons));
      }
      return module;
    } catch (const Error& error) {
      reasons += cat("\n  ", component->name, ": ", error.what());
    }
  }
  for (const Skipped& skipped : catalog.skipped()) {
    if (skipped.framework != nullptr && skipped.framework != &kSched) continue;
    reasons += cat("\n  ", skipped.name, ": skipped ", skipped.file.string(), ": ", skipped.reason);
  }
  throw Error("no sched component can be selected:" +
              (reasons.empty() ? " none was found" : reasons));
}

}  // namespace

const systole_sched_mpi_module_t& selected_module() {
  // Never destroyed: components point at its values, and static destructors may free schedules.
  static const auto* const catalog =
      new Catalog(Settings::gather(own_paths().etc), own_paths().lib / "systole");
  static const systole_sched_mpi_module_t module = select(*catalog);
  return module;
}

}  // namespace systole::active
