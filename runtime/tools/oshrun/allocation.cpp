#include "runtime/tools/oshrun/allocation.hpp"

#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// "node[1-3]", with "4(x2),2" for the slots.
void read_slurm(Hosts& hosts, const std::string& list) {
  Hosts nodes;
  add_host_list(nodes, list, "the list");
  std::vector<int> tasks = parse_slurm_counts(variable("SLURM_TASKS_PER_NODE"));
  // Inside a step, that variable covers only the step's nodes.
  if (tasks.size() != nodes.all().size())
    tasks = parse_slurm_counts(variable("SLURM_JOB_CPUS_PER_NODE"));
  if (tasks.size() != nodes.all().size()) {
    throw Error(cat("it names ", counted(nodes.all().size(), "host"),
                    ", and SLURM_TASKS_PER_NODE does not give their slots"));
  }
  for (size_t i = 0; i < tasks.size(); ++i)
    hosts.add({.name = nodes.all()[i].name, .slots = tasks[i], .is_counted = true});
}

// A file with a line for each slot.
void read_pbs(Hosts& hosts, const std::string& path) {
  Hosts lines;
  read_hostfile(lines, path);
  for (Host host : lines.all()) {
    host.is_counted = true;
    hosts.add(host);
  }
}

// "HOST SLOTS HOST SLOTS ...".
void read_lsf(Hosts& hosts, const std::string& list) {
  const std::vector<std::string> words = split(list, kBlanks);
  if (words.size() % 2 != 0) throw Error("expected a number after " + quote(excerpt(words.back())));
  for (size_t i = 0; i < words.size(); i += 2)
    add_host_list(hosts, words[i] + ":" + words[i + 1], "the list");
}

// A file whose lines are "HOST SLOTS QUEUE BINDING".
void read_grid_engine(Hosts& hosts, const std::string& path) {
  each_line(hostfile_text(path), [&](int number, std::string_view line) {
    const std::vector<std::string> words = split(line, kBlanks);
    const std::string place = cat(path, ":", number);
    if (words.size() < 2) throw Error(place + ": expected a host and its slots");
    add_host_list(hosts, words[0] + ":" + words[1], place);
  });
}

struct System {
  const char* sign;  // a variable, like the next
  const char* hosts;
  void (*read)(Hosts&, const std::string&);
};

const System* batch_system() {
  static constexpr auto kSystems =
      std::to_array<System>({{"SLURM_JOB_ID", "SLURM_JOB_NODELIST", read_slurm},
                             {"PBS_NODEFILE", "PBS_NODEFILE", read_pbs},
                             {"LSB_MCPU_HOSTS", "LSB_MCPU_HOSTS", read_lsf},
                             {"PE_HOSTFILE", "PE_HOSTFILE", read_grid_engine}});
  for (const System& system : kSystems) {
    if (!variable(system.sign).empty() && !variable(system.hosts).empty()) return &system;
  }
  return nullptr;
}

}  // namespace

bool is_batch_job() { return batch_system() != nullptr; }

Hosts allocated_hosts() {
  Hosts hosts;
  const System* system = batch_system();
  if (system == nullptr) return hosts;
  try {
    system->read(hosts, variable(system->hosts));
    if (hosts.all().empty()) throw Error("it names no host");
  } catch (const Error& error) {
    throw Error(cat("cannot take the batch job's hosts from ", system->hosts, ": ", error.what(),
                    "; name them with --host, or give --launcher local"));
  }
  return hosts;
}

}  // namespace systole::oshrun
