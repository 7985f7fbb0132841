// Some faults show only once a component is started: an init that fails, a module of another
// version. A component may use all the runtime's services there, so it takes a real job to see
// them.
#pragma once

#include "framework/base/catalog.hpp"

namespace systole {

struct DryRun {
  std::vector<Skipped> faults;
  std::string failure;  // empty unless the job itself failed
};

// Starts a job of one PE in a child process, with the catalog's components and their parameters.
DryRun dry_run_job(const Catalog& catalog);

}  // namespace systole
