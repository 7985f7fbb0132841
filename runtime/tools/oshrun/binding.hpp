// Which CPUs each PE runs on.
#pragma once

#include "runtime/host/machine.hpp"
#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

// One set for each PE. An empty set leaves that PE unbound.
inline std::vector<Cpus> place(Machine& machine, int n_pes, BindTo bind_to) {
  const auto count = static_cast<size_t>(n_pes);
  if (bind_to == BindTo::none) return std::vector<Cpus>(count);
  std::vector<Cpus> places = machine.divide(count);
  if (bind_to == BindTo::core && count > machine.cpus().size()) {
    const std::vector<Cpus>& cores = machine.cores();
    for (size_t pe = 0; pe < count; ++pe) places[pe] = cores[pe % cores.size()];
  }
  return places;
}

}  // namespace systole::oshrun
