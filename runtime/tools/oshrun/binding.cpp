#include "runtime/tools/oshrun/binding.hpp"

#include <filesystem>

#include "runtime/tools/oshrun/program.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

bool holds(const Cpus& cpus, unsigned cpu) { return std::ranges::count(cpus, cpu) != 0; }

// What --cpus-per-proc counts.
Unit counted_unit(const Binding& binding) {
  const bool threads = binding.bind_to == Unit::hwthread || binding.map_by == Unit::hwthread;
  return threads ? Unit::hwthread : Unit::core;
}

// The cores or hardware threads that the PEs of a domain take in turn.
std::vector<Cpus> seats_in(const Cpus& domain, Machine& machine, const Binding& binding) {
  std::vector<Cpus> seats = units_of(machine, counted_unit(binding));
  if (binding.bind_to == Unit::hwthread && binding.map_by != Unit::hwthread &&
      binding.cpus_per_pe == 0) {
    // No core gets a second PE before every core has one.
    seats.clear();
    for (size_t thread = 0; seats.size() < machine.cpus().size(); ++thread) {
      for (const Cpus& core : machine.cores()) {
        if (thread < core.size()) seats.push_back({core[thread]});
      }
    }
  }
  std::erase_if(seats, [&](const Cpus& seat) { return !holds(domain, seat[0]); });
  return seats;
}

// Open MPI's rules: the PE is mapped to a domain, takes the next seats there, and is bound to the
// unit around them.
Cpus place_one(Machine& machine, const Binding& binding, size_t pe, size_t n_pes) {
  const auto per_unit =
      static_cast<size_t>(binding.map_by == Unit::unsaid ? 0 : binding.pes_per_unit);
  const bool has_domains = per_unit != 0 || binding.map_by >= Unit::numa;
  const std::vector<Cpus> domains = units_of(machine, has_domains ? binding.map_by : Unit::unsaid);
  const size_t domain = (per_unit != 0 ? pe / per_unit : pe) % domains.size();
  size_t turn = per_unit != 0 ? pe % per_unit : pe / domains.size();
  const std::vector<Cpus> seats = seats_in(domains[domain], machine, binding);

  if (const auto width = static_cast<size_t>(binding.cpus_per_pe)) {
    if ((turn + 1) * width > seats.size()) {
      const char* seat = counted_unit(binding) == Unit::core ? "core" : "hardware thread";
      throw Error(cat("cannot give ", counted(width, seat), " to each of ", counted(n_pes, "PE"),
                      " on ", support::launcher::host_name(), ": ",
                      has_domains ? "one of its units for --map-by" : "it", " has ", seats.size(),
                      "; ask for fewer, or give --bind-to none"));
    }
    Cpus cpus;
    for (size_t i = turn * width; i < (turn + 1) * width; ++i)
      cpus.insert(cpus.end(), seats[i].begin(), seats[i].end());
    return cpus;
  }
  // Told only to bind to sockets, the PEs use them all, and neighbours share one.
  if (binding.map_by == Unit::unsaid && binding.bind_to >= Unit::numa)
    turn = pe * seats.size() / n_pes;
  const unsigned cpu = seats[turn % seats.size()][0];
  const std::vector<Cpus> units =
      units_of(machine, binding.bind_to == Unit::unsaid ? binding.map_by : binding.bind_to);
  return *std::ranges::find_if(units, [&](const Cpus& unit) { return holds(unit, cpu); });
}

// From the first of these variables that is set.
int number_from(const char* first, const char* second) {
  const char* name = variable(first).empty() ? second : first;
  if (variable(name).empty()) {
    throw Error(cat("cannot bind a PE, as the launcher sets neither ", first, " nor ", second,
                    "; bind with its own options, through --launcher-args"));
  }
  return parse_count(variable(name), name, 0, kMostPes);
}

// This PE's number on its host, and how many PEs that has.
std::pair<size_t, size_t> local_numbers(const Words& host_of_pe) {
  if (host_of_pe.empty()) {
    const int pe = number_from("MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK");
    return {pe, std::max(number_from("MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"), pe + 1)};
  }
  const int pe = number_from("PMI_RANK", "PMI_ID");
  const std::string& host = host_of_pe.at(static_cast<size_t>(pe));
  return {std::count(host_of_pe.begin(), host_of_pe.begin() + pe, host),
          std::ranges::count(host_of_pe, host)};
}

}  // namespace

std::vector<Cpus> units_of(Machine& machine, Unit unit) {
  if (unit == Unit::socket) return machine.sockets();
  if (unit == Unit::numa) return machine.numa_nodes();
  if (unit == Unit::core) return machine.cores();
  if (unit != Unit::hwthread) return {machine.cpus()};
  std::vector<Cpus> threads;
  for (const Cpus& core : machine.cores()) {
    for (const unsigned cpu : core) threads.push_back({cpu});
  }
  return threads;
}

int pes_that_fit(Machine& machine, const Binding& binding) {
  const bool counts_threads = binding.cpus_per_pe != 0 || binding.map_by == Unit::hwthread;
  const auto seats =
      std::ssize(units_of(machine, counts_threads ? counted_unit(binding) : Unit::core));
  return std::clamp(static_cast<int>(seats) / std::max(binding.cpus_per_pe, 1), 1,
                    SYSTOLE_LAUNCH_MAX_PES);
}

std::vector<Cpus> place(Machine& machine, int n_pes, const Binding& binding) {
  const auto count = static_cast<size_t>(n_pes);
  std::vector<Cpus> places(count);
  if (binding.bind_to == Unit::none) return places;
  // By itself, --bind-to core differs from the default only when the PEs outnumber the CPUs.
  const bool shares_cores = binding.bind_to == Unit::core && binding.map_by == Unit::unsaid &&
                            binding.cpus_per_pe == 0 && count <= machine.cpus().size();
  if (!binding.is_chosen() || shares_cores) return machine.divide(count);
  for (size_t pe = 0; pe < count; ++pe) places[pe] = place_one(machine, binding, pe, count);
  return places;
}

Words binding_prefix(const Binding& binding, const std::vector<int>& host_of_pe) {
  if (!binding.is_chosen()) return {};
  std::string word =
      cat(kBindPe, static_cast<int>(binding.bind_to), ":", static_cast<int>(binding.map_by), ":",
          binding.pes_per_unit, ":", binding.cpus_per_pe);
  for (const int host : host_of_pe) word += cat(":", host);
  return {std::filesystem::read_symlink("/proc/self/exe"), word};
}

void bind_and_run(Words arguments) {
  const Words fields = split(arguments[0], ":");
  if (fields.size() < 5 || arguments.size() < 2)
    throw Error(cat(kBindPe, " is for oshrun's own use"));
  const auto unit = [](const std::string& text) {
    return static_cast<Unit>(parse_count(text, "a unit", 0, static_cast<int>(Unit::socket)));
  };
  const Binding binding{.bind_to = unit(fields[1]),
                        .map_by = unit(fields[2]),
                        .pes_per_unit = parse_count(fields[3], "ppr", 0, kMostPes),
                        .cpus_per_pe = parse_count(fields[4], "PE", 0, kMostPes)};
  const auto [pe, n_pes] = local_numbers({fields.begin() + 5, fields.end()});
  Machine machine;
  if (!bind_to_cpus(place_one(machine, binding, pe, n_pes)))
    throw Error(cat("cannot bind a PE: ", std::strerror(errno), "; try --bind-to none"));
  arguments.erase(arguments.begin());
  execv(arguments[0].c_str(), argv_of(arguments).data());
  throw cannot_run(arguments[0], errno);
}

}  // namespace systole::oshrun
