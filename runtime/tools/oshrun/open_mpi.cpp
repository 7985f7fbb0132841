// A job for the mpirun of Open MPI 4 or 5, or for PRRTE's prterun.
#include <filesystem>
#include <map>
#include <systole/mca/support/silence.hpp>

#include "runtime/tools/oshrun/allocation.hpp"
#include "runtime/tools/oshrun/binding.hpp"
#include "runtime/tools/oshrun/host_syntax.hpp"
#include "runtime/tools/oshrun/launch.hpp"
#include "runtime/tools/oshrun/locality.hpp"
#include "runtime/tools/oshrun/parameters.hpp"
#include "runtime/tools/oshrun/script.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

// The launcher's own parameters, as the user and the site have set them.
using UserSettings = std::map<std::string, std::string>;

UserSettings user_settings(const std::string& launcher, const Words& arguments) {
  const std::string etc = std::filesystem::canonical(launcher).parent_path().parent_path() / "etc";
  // From the lowest rank to the highest.
  Words files;
  for (const std::string& folder : {etc.ends_with("/usr/etc") ? "/etc/openmpi" : etc,
                                    variable("MPI_SYSCONFIG"), variable("OPAL_SYSCONFDIR")}) {
    if (folder.empty()) continue;
    files.insert(files.end(),
                 {folder + "/prte-mca-params.conf", folder + "/openmpi-mca-params.conf"});
  }
  for (const char* folder : {"/.prte", "/.openmpi"})
    files.push_back(variable("HOME") + folder + "/mca-params.conf");
  for (const std::string& file : split(variable("OMPI_MCA_mca_base_param_files"), ",:"))
    files.push_back(file);

  UserSettings settings;
  for (const std::string& file : files) {
    each_line(read_file(file).value_or(""), [&](int, std::string_view line) {
      const size_t equals = line.find('=');
      if (equals != std::string_view::npos)
        settings[std::string(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
    });
  }
  for (const std::string_view prefix : {"PRTE_MCA_", "OMPI_MCA_"}) {
    for (const std::string& name : variables_from(prefix))
      settings[name.substr(prefix.size())] = variable(name.c_str());
  }
  // An option counts under its name with one dash, and --mca under the parameter's.
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    const auto after = [&](size_t by) {
      return i + by < arguments.size() ? arguments[i + by] : "";
    };
    if (!word.starts_with('-')) continue;
    if (word.ends_with("mca")) settings[after(1)] = after(2);
    settings[word.substr(0, word.find('=')).substr(word.starts_with("--") ? 1 : 0)] =
        word + after(1);
  }
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

bool has_mapping(const UserSettings& settings) {
  return std::ranges::any_of(
      split("rmaps rmaps_base_mapping_policy rmaps_default_mapping_policy rmaps_base_bynode "
            "rmaps_ppr_pattern rmaps_ppr_n_pernode rmaps_rank_file_path orte_rankfile "
            "-map-by -mapby -rankfile -rf -bynode -bycore -npersocket -ppr -cpu-list -cpu-set",
            " "),
      [&](const std::string& name) { return settings.contains(name); });
}

// Whether oversubscription is already allowed or forbidden. To say it again is an error.
bool settles_oversubscription(const UserSettings& settings) {
  return std::ranges::any_of(settings, [](const auto& setting) {
    const auto& [name, value] = setting;
    if (name.ends_with("no_oversubscribe")) return parse_boolean(value).value_or(true);
    return lower(name + value).find("oversubscribe") != std::string::npos;
  });
}

// Whether mpirun gives the PEs these hosts when it fills their slots. Open MPI 4 starts with its
// own host, wherever that is in the list, and in a batch job it keeps the allocation's order.
bool is_plain_order(const Layout& layout) {
  const std::vector<Host>& hosts = layout.hosts.all();
  if (hosts.size() > 1 && layout.has_named_hosts && is_batch_job()) return false;
  return std::ranges::is_sorted(layout.host_of_pe) &&
         std::none_of(hosts.begin() + 1, hosts.end(),
                      [](const Host& host) { return is_this_host(host.name); });
}

void add_host_slots(Launch& launch, const Layout& layout) {
  std::vector<Host> hosts = layout.hosts.all();
  // Once it may oversubscribe, Open MPI 4 ignores max_slots. So it is told each host's share.
  if (std::ranges::any_of(hosts, [](const Host& host) { return host.max_slots.has_value(); })) {
    std::vector<int> shares(hosts.size());
    for (const int host : layout.host_of_pe) ++shares[host];
    for (size_t i = 0; i < hosts.size(); ++i) hosts[i].slots = std::max(hosts[i].slots, shares[i]);
  }
  if (const std::optional<std::string> list = open_mpi_host_list(hosts)) {
    launch.add({"--host", *list});
  } else {
    launch.add({"--hostfile", launch.add_hostfile(open_mpi_hostfile(hosts))});
  }
}

// For --map-by seq, the one mapper that all versions agree on. It knows this host only by its name,
// and its file cannot hold a user or a port.
void add_host_sequence(Launch& launch, const Layout& layout) {
  const std::vector<Host> hosts = with_own_name(layout.hosts);
  if (std::ranges::all_of(hosts,
                          [](const Host& host) { return host.user.empty() && !host.port; })) {
    launch.add({"--hostfile", launch.add_hostfile(host_sequence(hosts, layout.host_of_pe, '\n'))});
  } else {
    launch.add({"--hostfile", launch.add_hostfile(open_mpi_hostfile(hosts)), "--host",
                host_sequence(hosts, layout.host_of_pe, ',')});
  }
}

void add_mapping(Launch& launch, const Options& options, const Layout& layout,
                 const UserSettings& settings) {
  const bool has_hosts = !layout.host_of_pe.empty();
  const bool is_asked = options.order != Options::Order::unsaid || layout.pes_per_host != 0 ||
                        (options.parts.size() > 1 && !options.parts[1].hosts.all().empty());
  const bool is_ours = is_asked || !has_mapping(settings);
  const bool by_node = options.order == Options::Order::by_node;
  const bool in_sequence = is_ours && has_hosts && (by_node || !is_plain_order(layout));
  const bool oversubscribes = !settles_oversubscription(settings);
  if (is_ours) {
    // By core, its default, Open MPI 5 puts every PE on the first host if slots outnumber cores.
    const char* policy = in_sequence ? "seq" : (by_node ? "node" : "slot");
    launch.add({"--map-by", cat(policy, oversubscribes ? ":oversubscribe" : "")});
  } else {
    // Open MPI 5 reads only its own name for the policy, and not from every file. It would else
    // have neither the user's policy nor ours.
    for (const char* name : {"rmaps_base_mapping_policy", "rmaps_default_mapping_policy"}) {
      if (settings.contains(name))
        launch.variables.emplace_back("PRTE_MCA_rmaps_default_mapping_policy", settings.at(name));
    }
    if (oversubscribes)
      launch.add(launch.kind == Launcher::Kind::prterun ? Words{"--map-by", ":oversubscribe"}
                                                        : Words{"--oversubscribe"});
  }
  if (has_hosts) in_sequence ? add_host_sequence(launch, layout) : add_host_slots(launch, layout);
}

// A process on another host starts with the environment of a login, and these. mpirun refuses -x
// beside mca_base_env_list.
void add_exports(Launch& launch, const Options& options, const UserSettings& settings) {
  Words names = variables_to_forward(options);
  const auto list = settings.find("mca_base_env_list");
  if (list == settings.end() || launch.kind == Launcher::Kind::prterun) {
    for (const std::string& name : names) launch.add({"-x", name});
    return;
  }
  const auto delimiter = settings.find("mca_base_env_list_delimiter");
  names.insert(names.begin(), list->second);
  launch.variables.emplace_back("OMPI_MCA_mca_base_env_list",
                                join(names, delimiter == settings.end() ? ";" : delimiter->second));
}

// Makes the launcher probe its idle connections, and give up on one soon after the PEs would.
void add_keepalive(Launch& launch, const UserSettings& settings) {
  const long timeout = support::longest_silence(launch.peer_timeout).count();
  const long interval = std::clamp(timeout / 20, 1L, 3600L);
  const long probes = std::min(timeout * 9 / 8 / interval + 3, 127L);
  for (const auto& [suffix, value] :
       {std::pair{"time", interval}, {"intvl", interval}, {"probes", probes}}) {
    const std::string name = cat("oob_tcp_keepalive_", suffix);
    if (settings.contains(name)) continue;
    for (const char* prefix : {"OMPI_MCA_", "PRTE_MCA_"})
      launch.variables.emplace_back(prefix + name, cat(value));
  }
}

}  // namespace

void tell_open_mpi(Launch& launch, const Options& options, const Layout& layout) {
  const bool prterun = launch.kind == Launcher::Kind::prterun;
  const UserSettings settings = user_settings(launch.command[0], options.launcher_arguments);
  const std::string n_pes = cat(layout.n_pes.value_or(1));
  // Only then does prterun tell a PE its number on its host.
  if (prterun && options.binding.is_chosen()) launch.add({"--personality", "ompi"});
  launch.add({"--allow-run-as-root", "-n", n_pes});
  add_mapping(launch, options, layout, settings);
  if (options.tag_output) launch.add(prterun ? Words{"--output", "tag"} : Words{"--tag-output"});
  if (options.binding.is_chosen() || options.binding.bind_to == Unit::none)
    launch.add({"--bind-to", "none"});
  add_exports(launch, options, settings);
  launch.add(options.launcher_arguments);
  launch.add(binding_prefix(options.binding));
  launch.add(launched_command(options, layout, "$PMIX_RANK", n_pes));
  if (other_host(layout.hosts)) launch.peer_timeout = peer_timeout(options);
  if (launch.peer_timeout.count() != 0) add_keepalive(launch, settings);
}

}  // namespace systole::oshrun
