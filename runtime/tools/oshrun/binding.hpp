// Which CPUs each PE runs on.
#pragma once

#include "runtime/host/machine.hpp"
#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

// The allowed CPUs in each unit of this kind; for `unsaid`, in the host.
std::vector<Cpus> units_of(Machine& machine, Unit unit);

int pes_that_fit(Machine& machine, const Binding& binding);

// One set for each PE of a host. An empty set leaves that PE unbound.
std::vector<Cpus> place(Machine& machine, int n_pes, const Binding& binding);

// Launchers and their versions differ in what the same binding means. So under mpirun, oshrun runs
// before each PE as `oshrun WORD COMMAND...`, and binds it by its own rules on that PE's host.
constexpr std::string_view kBindPe = "bind-pe:";
// Without `host_of_pe`, the launcher's variables give the PE's number on its host.
Words binding_prefix(const Binding& binding, const std::vector<int>& host_of_pe = {});
[[noreturn]] void bind_and_run(Words arguments);

}  // namespace systole::oshrun
