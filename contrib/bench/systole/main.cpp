// systole-bench: measures every layer of Systole at every size, or tunes it.
#include <systole/inspect.h>

#include "contrib/bench/harness/sweep.hpp"
#include "contrib/bench/kinds/one_sided.hpp"
#include "contrib/bench/kinds/shmem_access.hpp"
#include "contrib/bench/systole/job.hpp"
#include "contrib/bench/systole/rings.hpp"
#include "contrib/bench/systole/tune.hpp"

namespace {

using namespace bench;

constexpr const char* kUsage =
    "usage: oshrun -n PES systole-bench [OPTION]...\n"
    "Times Systole's operations from 8 B to 16 MiB, and checks their results.\n\n"
    "  --tune [FILE]      write the quickest algorithms and network paths to a parameter\n"
    "                     file; by default systole-tuned.conf, with --step 4 and --time 250\n"
    "  --version          print the version";

Benchmarks all_benchmarks() {
  constexpr std::array kMemories{Memory::kSymmetric, Memory::kPrivate};
  Benchmarks list;
  add_one_sided<ShmemAccess<SHMEM_CTX_SERIALIZED>>(list);
  for (const Memory memory : kMemories) add_packets<SystoleGroup>(list, memory);
  for (size_t op = 0; op < kOps.size(); ++op) {
    for (const Memory memory : kMemories) {
      list.push_back(collective<SystoleGroup>(static_cast<Op>(op), memory));
      if (list.back().fixed_bytes) break;  // it has no buffers
    }
  }
  for (const Memory memory : kMemories) add_schedules<SystoleGroup>(list, memory);
  add_dataflow(list);
  return list;
}

std::string components_in_use() {
  std::string text = "Systole " SYSTOLE_VERSION;
  for (const char* framework : {"rma", "atomic", "channel", "sched", "coll"}) {
    std::vector<std::string> names;
    const char* component = nullptr;
    for (size_t place = 0;; ++place) {
      const systole_mca_module_t* module = systole_inspect_module(framework, place, &component);
      if (module == nullptr || (module->flags & SYSTOLE_MCA_DEVICE) != 0) break;
      names.emplace_back(component);
    }
    text += cat(", ", framework, " ", join(names, "+"));
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  std::string tuned_file;
  bool wants_version = false;
  const auto set_tune = [&](std::string_view path) {
    tuned_file = path.empty() ? "systole-tuned.conf" : path;
    return true;
  };
  const Command command(
      argc, argv, kUsage,
      {{"--tune", "a file's name", set_tune, true}, cli::toggle("--version", wants_version)});
  SystoleJob job(command.choices);
  if (const std::optional<int> status = command.answer(job)) return *status;
  if (wants_version) {
    if (job.me == 0) std::puts("Systole " SYSTOLE_VERSION);
    return 0;
  }
  job.library = components_in_use();
  if (tuned_file.empty() || command.choices.list) {
    return sweep(job, command.choices, all_benchmarks());
  }
  return tune(job, command.choices, all_benchmarks(), tuned_file);
}
