#include "runtime/tools/oshrun/layout.hpp"

#include "runtime/tools/oshrun/allocation.hpp"
#include "runtime/tools/oshrun/binding.hpp"
#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// --host selects among a hostfile's hosts, and may give them other slots.
Hosts selected(const Hosts& named, const Hosts& hostfile) {
  if (named.all().empty()) return hostfile;
  if (hostfile.all().empty()) return named;
  const auto key = [](const Host& host) {
    return is_this_host(host.name) ? "" : lower(host.name.substr(0, host.name.find('.')));
  };
  std::unordered_map<std::string, std::vector<const Host*>> listed;
  for (const Host& host : hostfile.all()) listed[key(host)].push_back(&host);
  Hosts hosts;
  for (const Host& wanted : named.all()) {
    const std::vector<const Host*>& alike = listed[key(wanted)];
    const auto found = std::ranges::find_if(alike, [&](const Host* host) {
      return key(wanted).empty() || same_name(host->name, wanted.name);
    });
    if (found == alike.end()) {
      throw Error("--host selects among the hostfile's hosts, and " + quote(wanted.name) +
                  " is not one of them");
    }
    Host host = **found;
    if (wanted.is_counted) host.slots = wanted.slots;
    host.is_counted |= wanted.is_counted;
    if (!wanted.user.empty()) host.user = wanted.user;
    hosts.add(host);
  }
  return hosts;
}

Hosts with_pes_per_host(const Hosts& given, int pes, std::optional<int> n_pes) {
  Hosts hosts;
  for (Host host : given.all()) {
    if (host.max_slots && *host.max_slots < pes)
      throw Error(
          cat(quote(host.name), " cannot take ", pes, " PEs: its max_slots is ", *host.max_slots));
    host.slots = pes;
    host.is_counted = true;
    hosts.add(host);
  }
  if (n_pes && *n_pes > hosts.slots()) {
    throw Error(cat("with ", counted(pes, "PE"), " for each host and ",
                    counted(hosts.all().size(), "host"), ", the job has room for ", hosts.slots(),
                    ", not ", *n_pes));
  }
  return hosts;
}

// The other hosts are taken to have as many sockets as this one.
int pes_per_host(const Options& options, Machine& machine) {
  const Binding& binding = options.binding;
  if (binding.pes_per_unit == 0) return options.pes_per_host;
  return binding.pes_per_unit * static_cast<int>(units_of(machine, binding.map_by).size());
}

std::vector<int> place_on(Hosts& hosts, const Options& options, int pes_per_host,
                          std::optional<int> n_pes) {
  if (pes_per_host != 0) hosts = with_pes_per_host(hosts, pes_per_host, n_pes);
  if (!n_pes) n_pes = hosts.pes_asked_for();
  return n_pes ? hosts.place(*n_pes, options.order == Options::Order::by_node) : std::vector<int>();
}

// Each PE adds a slot to its host, so that max_slots holds for all the parts together.
void place_each_part(Layout& layout, const Options& options) {
  for (const Part& part : options.parts) {
    Hosts hosts = selected(part.hosts, options.hostfile);
    for (const int index : place_on(hosts, options, layout.pes_per_host, part.n_pes)) {
      Host host = hosts.all()[index];
      host.slots = 1;
      layout.host_of_pe.push_back(layout.hosts.add(host));
    }
  }
}

}  // namespace

Layout lay_out(const Options& options, Machine& machine, bool for_srun) {
  const std::vector<Part>& parts = options.parts;
  Layout layout{.pes_per_host = pes_per_host(options, machine)};
  for (const Part& part : parts) {
    if (part.n_pes) layout.n_pes = layout.n_pes.value_or(0) + *part.n_pes;
  }
  if (parts.size() > 1 && !parts[1].hosts.all().empty()) {
    layout.has_named_hosts = true;
    place_each_part(layout, options);
    return layout;
  }

  Hosts& hosts = layout.hosts = selected(parts[0].hosts, options.hostfile);
  layout.has_named_hosts = !hosts.all().empty();
  // In an allocation whose nodes differ, srun ignores its own --ntasks-per-node.
  if (hosts.all().empty() && options.launcher != "local" && (!for_srun || layout.pes_per_host != 0))
    hosts = allocated_hosts();
  if (hosts.all().empty() && !for_srun && layout.pes_per_host != 0)
    hosts.add({.name = "localhost"});
  if (!layout.n_pes && !for_srun && layout.pes_per_host == 0 && !hosts.pes_asked_for())
    layout.n_pes = pes_that_fit(machine, options.binding);
  if (hosts.all().empty()) return layout;
  layout.host_of_pe = place_on(hosts, options, layout.pes_per_host, layout.n_pes);
  if (!layout.host_of_pe.empty()) layout.n_pes = static_cast<int>(layout.host_of_pe.size());
  return layout;
}

}  // namespace systole::oshrun
