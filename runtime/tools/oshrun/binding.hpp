// Which CPUs each PE runs on.
#pragma once

#include <vector>

#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

// Hardware threads, by the kernel's numbers.
using Cpus = std::vector<unsigned>;

class Machine {
 public:
  // Covers only the CPUs that this process may use.
  Machine();

  int core_count() { return static_cast<int>(cores().size()); }

  // One set for each PE. An empty set leaves that PE unbound.
  std::vector<Cpus> place(int n_pes, BindTo bind_to);

 private:
  // Discovery is a large part of a short job's time, so it is done only when it matters.
  const std::vector<Cpus>& cores();

  Cpus allowed_;
  std::vector<Cpus> cores_;
};

// Binds the calling process. Returns false, with errno set, if it cannot.
bool bind_to_cpus(const Cpus& cpus);

}  // namespace systole::oshrun
