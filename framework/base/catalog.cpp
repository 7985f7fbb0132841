#include "framework/base/catalog.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <set>

#include "framework/base/component_list.hpp"
#include "framework/base/named_files.hpp"
#include "framework/util/text.hpp"
#include "framework/util/text_file.hpp"

namespace systole {
namespace {

// Of one kind. A file can hold a hundred thousand, and the PEs hold an out-of-band gather for each
// warning.
constexpr size_t kMostMistakesShown = 20;

constexpr std::array<systole_mca_param_t, 9> kDebuggingParams = {{
    {.name = "deadlock",
     .type = SYSTOLE_MCA_ENUM,
     .default_value = "end",
     .help = "What to do when every PE waits and nothing is in flight; report lets the job go on, "
             "so that a debugger can be attached",
     .choices = "end,report,ignore"},
    {.name = "strict",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "0",
     .help = "Complete one-sided operations as late, and in as odd an order, as the specification "
             "allows; the value seeds the order, and 0 is off",
     .max = INT64_MAX},
    {.name = "hang_timeout",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "0",
     .help =
         "Seconds in one wait before the job reports what each PE waits for and ends; 0 is never",
     .max = INT_MAX},
    {.name = "device_wait_limit",
     .type = SYSTOLE_MCA_INTEGER,
     .default_value = "600",
     .help =
         "Seconds that a stream or a kernel waits for a signal or in a barrier before the job ends",
     .min = 1,
     .max = INT_MAX},
    {.name = "check",
     .type = SYSTOLE_MCA_BOOLEAN,
     .default_value = "0",
     .help = "Check that all PEs call the same collective with matching arguments, and that "
             "transfers stay within their allocations"},
    {.name = "trace",
     .type = SYSTOLE_MCA_STRING,
     .help =
         "A file for one timeline of the whole job, in the Trace Event JSON that Perfetto opens"},
    {.name = "trace_layers",
     .type = SYSTOLE_MCA_STRING,
     .help = "What base_trace records, among regions, rma, packets, collectives, schedules, "
             "mailboxes, dataflow, devices and components: 'a,b' only these, '^a,b' all but these"},
    {.name = "trace_size",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "16m",
     .help = "Memory for each PE's events of base_trace; later ones are dropped and counted",
     .min = 1 << 10,
     .max = int64_t{1} << 40},
    {.name = "stats",
     .type = SYSTOLE_MCA_BOOLEAN,
     .default_value = "0",
     .help = "Print statistics at exit: operations and bytes, by PE, peer and component"},
}};

bool is_one_edit_from_any(const std::string& name, const std::vector<std::string>& others) {
  return std::ranges::any_of(others, [&](const std::string& other) {
    return std::abs(std::ssize(name) - std::ssize(other)) <= 1 && edit_distance(name, other) <= 1;
  });
}

}  // namespace

void copy_table(void* ours, const systole_mca_version_t& expected, const void* theirs,
                size_t least) {
  systole_mca_version_t version;
  std::memcpy(&version, theirs, sizeof version);
  if (version.major != expected.major) {
    throw Error(cat("it was built for interface version ", version.major, ".", version.minor,
                    ", and this Systole has ", expected.major, ".", expected.minor));
  }
  if (version.size < least || version.size % sizeof(void*) != 0) {
    throw Error(cat("its table has ", version.size, " bytes; a whole one has at least ", least));
  }
  std::memset(ours, 0, expected.size);
  std::memcpy(ours, theirs, std::min(version.size, expected.size));
}

bool Filter::allows(const std::string& name) const {
  return (std::ranges::count(names, lower(name)) != 0) != excludes;
}

std::string Filter::refusal(const std::string& file, const std::string& reason) const {
  return cat(param->describe(), ": cannot use ", file, ": ", reason);
}

Catalog::Catalog(Settings settings, const std::filesystem::path& installed)
    : params_(with_named_files(std::move(settings))), warnings_(params_.settings().complaints) {
  params_.declare("base_", {.name = "param_files",
                            .type = SYSTOLE_MCA_STRING,
                            .help = "More parameter files, separated by ':'. They rank just below "
                                    "the environment, and the last one highest"});
  const Param& path = params_.declare(
      "base_", {.name = "component_path",
                .type = SYSTOLE_MCA_STRING,
                .help = "More folders of components, separated by ':', searched before the "
                        "installed one"});
  params_.declare("base_", {.name = "verbose",
                            .type = SYSTOLE_MCA_BOOLEAN,
                            .default_value = "0",
                            .help = "Say what was selected, and why each other component was not",
                            .number = &verbose_});
  params_.declare("base_",
                  {.name = "peer_timeout",
                   .type = SYSTOLE_MCA_INTEGER,
                   .default_value = "60",
                   .help = "The longest network outage, in seconds, that a job survives; a host "
                           "that is silent for about twice as long ends it. 0 for no limit",
                   .number = &peer_timeout_,
                   .max = INT_MAX});
  params_.declare("base_", {.name = "interfaces",
                            .type = SYSTOLE_MCA_STRING,
                            .default_value = "",
                            .help = "The network interfaces, separated by commas, at which PEs on "
                                    "other hosts reach this one for job control; by default all"});
  params_.declare(
      "base_", {.name = "departure_delay",
                .type = SYSTOLE_MCA_INTEGER,
                .default_value = "2000",
                .help = "Milliseconds that a PE under another launcher waits in its last finalize "
                        "before it tells the others, who end the job if they wait for it",
                .min = 1,
                .max = 86'400'000,
                .old_names = "boot_pmix_patience"});
  for (const systole_mca_param_t& spec : kDebuggingParams) params_.declare("base_", spec);
  scratch_size_ = &params_.declare(
      "base_", {.name = "scratch_size",
                .type = SYSTOLE_MCA_SIZE,
                .default_value = "1g",
                .help = "Address space in each PE for the shared rings, flags and buffers of "
                        "components; only what is touched takes memory",
                .min = 1 << 20,
                .max = int64_t{1} << 40});
  params_.declare("base_",
                  {.name = "map_at_start",
                   .type = SYSTOLE_MCA_INTEGER,
                   .default_value = "32",
                   .help = "On a host with up to this many PEs, each maps the others' memory in "
                           "shmem_init; with more, at the first access",
                   .max = INT_MAX});
  params_.declare("base_",
                  {.name = "large_pages",
                   .type = SYSTOLE_MCA_ENUM,
                   .default_value = "auto",
                   .help = "Large pages for symmetric memory; auto takes the heap from the host's "
                           "reserved pool if all its PEs' heaps fit, and transparent never does",
                   .choices = "auto,transparent,off"});
  params_.declare("base_", {.name = "mailbox_memory",
                            .type = SYSTOLE_MCA_SIZE,
                            .default_value = "64m",
                            .help = "The most memory for the batches of one mailbox on a PE; "
                                    "batches shrink to fit it. The same on all PEs",
                            .min = 1 << 10,
                            .max = int64_t{1} << 40});
  params_.declare("base_", {.name = "dataflow_balance",
                            .type = SYSTOLE_MCA_BOOLEAN,
                            .default_value = "0",
                            .help = "In dataflow arrays that do not say otherwise, an idle thread "
                                    "fires the VDPs of a busy one"});
  params_.declare("base_", {.name = "dataflow_high_water",
                            .type = SYSTOLE_MCA_SIZE,
                            .default_value = "1m",
                            .help = "The data in one dataflow channel beyond which its producer is "
                                    "held back; a channel always takes 16 packets",
                            .number = &dataflow_high_water_,
                            .min = kLeastHighWater,
                            .max = kMostHighWater});
  for (const Framework* framework : frameworks()) {
    const std::string help =
        cat("Components for ", framework->help, ": 'a,b' allows only these, '^a,b' all but these");
    filters_[framework].param = &params_.declare(
        "", {.name = framework->name, .type = SYSTOLE_MCA_STRING, .help = help.c_str()});
  }

  for (const std::string& folder : split(path.text, ":")) load_folder(folder, path.describe());
  load_folder(installed, "the install");
  for (const Framework* framework : frameworks()) read_filter(*framework);
  warn_of_unknown_names();
}

std::vector<std::string> Catalog::errors() const {
  std::vector<std::string> all = params_.errors();
  all.insert(all.end(), errors_.begin(), errors_.end());
  return all;
}

void Catalog::load_folder(const std::filesystem::path& folder, const std::string& origin) {
  try {
    for (const ComponentFile& file : component_files(folder)) load_file(file);
  } catch (const Error& error) {
    warnings_.push_back(cat("cannot list the components in ", folder.string(), ", a folder of ",
                            origin, ": ", error.what()));
  }
}

void Catalog::load_file(const ComponentFile& file) {
  try {
    const Library& library = libraries_.emplace_back(file.path);
    bool serves = false;
    for (const Framework* framework : frameworks()) {
      const std::string name = cat("mca_", framework->name, "_", file.name, "_component");
      if (const void* symbol = library.symbol(name)) {
        serves = true;
        add(*framework, file, symbol);
      }
    }
    if (!serves) throw Error(cat("it exports no mca_FRAMEWORK_", file.name, "_component"));
  } catch (const Error& error) {
    skip(nullptr, file, error.what());
  }
}

void Catalog::add(const Framework& framework, const ComponentFile& file, const void* symbol) {
  Component component{.framework = &framework,
                      .name = file.name,
                      .file = file.path,
                      .identity = static_cast<const systole_mca_component_t*>(symbol),
                      .slot = static_cast<int>(components_.size())};
  try {
    for (const Component& other : components_) {
      if (other.framework != &framework || lower(other.name) != lower(file.name)) continue;
      if (other.identity == symbol) return;  // the same file, through a folder named twice
      throw Error("that name is taken by " + other.file.string());
    }
    systole_mca_component_t& table = component.table;
    copy_table(&table, SYSTOLE_MCA_COMPONENT_VERSION, symbol,
               offsetof(systole_mca_component_t, finalize));
    if (table.query == nullptr) throw Error("it has no query function");
    if (table.params != nullptr && table.param_size < offsetof(systole_mca_param_t, min)) {
      throw Error("its param_size is not sizeof(systole_mca_param_t)");
    }

    const std::string prefix = cat(framework.name, "_", file.name, "_");
    const std::string priority = cat(table.priority);
    component.priority = &params_.declare(prefix, {.name = "priority",
                                                   .type = SYSTOLE_MCA_INTEGER,
                                                   .default_value = priority.c_str(),
                                                   .help = "The highest priority wins",
                                                   .min = INT_MIN,
                                                   .max = INT_MAX});
    for (const char* entry = reinterpret_cast<const char*>(table.params); entry != nullptr;
         entry += table.param_size) {
      systole_mca_param_t spec{};
      std::memcpy(&spec, entry, std::min<size_t>(table.param_size, sizeof spec));
      if (spec.name == nullptr) break;
      params_.declare(prefix, spec);
    }
    components_.push_back(std::move(component));
  } catch (const Error& error) {
    skip(&framework, file, error.what());
  }
}

void Catalog::skip(const Framework* framework, const ComponentFile& file,
                   const std::string& reason) {
  const bool is_duplicate = std::ranges::any_of(components_, [&](const Component& other) {
    return lower(other.name) == lower(file.name) &&
           (framework == nullptr || other.framework == framework);
  });
  skipped_.push_back({framework, file.name, file.path, reason, is_duplicate});
}

std::vector<std::string> Catalog::names_in(const Framework& framework) const {
  std::vector<std::string> names;
  for (const Component& component : components_) {
    if (component.framework == &framework) names.push_back(lower(component.name));
  }
  return names;
}

void Catalog::read_filter(const Framework& framework) {
  Filter& filter = filters_[&framework];
  const std::optional<ComponentList> list = ComponentList::parse(filter.param->text);
  if (!list) {
    errors_.push_back(filter.param->describe() +
                      ": a '^' goes at the very start, and applies to the whole list");
    return;
  }
  filter.excludes = list->excludes;
  filter.names = list->names;
  const size_t enough = errors_.size() + kMostMistakesShown;
  for (const std::string& name : filter.names) {
    if (errors_.size() < enough) check_named(framework, filter, name);
  }
}

void Catalog::check_named(const Framework& framework, const Filter& filter,
                          const std::string& name) {
  const std::vector<std::string> names = names_in(framework);
  const auto skipped = std::ranges::find_if(skipped_, [&](const Skipped& s) {
    return lower(s.name) == name && s.could_serve(framework) && !s.is_duplicate;
  });
  if (skipped != skipped_.end()) {
    // Even if a later folder has one of that name: it is not the one that the user meant.
    if (!filter.excludes) errors_.push_back(filter.refusal(skipped->file, skipped->reason));
    return;
  }
  if (std::ranges::count(names, name) != 0) return;
  const std::string absence = cat(filter.param->describe(), ": there is no ", framework.name,
                                  " component named '", excerpt(name), "'; ");
  if (!filter.excludes) {
    errors_.push_back(
        cat(absence, "those that exist are: ", names.empty() ? "(none)" : join(names)));
    return;
  }
  // Excluding what is not installed is harmless, unless it is a typo. A short name is no sign of
  // one: mpi, pmi and pmix are all real.
  if (name.size() <= 4 || warnings_.size() >= kMostMistakesShown) return;
  if (const std::string near = nearest(name, names); !near.empty())
    warnings_.push_back(cat(absence, "did you mean ", near, "?"));
}

const Skipped* Catalog::skipped_owner_of(const std::string& parameter) const {
  for (const Skipped& skipped : skipped_) {
    for (const Framework* framework : frameworks()) {
      if (!skipped.is_duplicate && skipped.could_serve(*framework) &&
          parameter.starts_with(cat(framework->name, "_", lower(skipped.name), "_"))) {
        return &skipped;
      }
    }
  }
  return nullptr;
}

// One parameter file may serve installs with different components. So FRAMEWORK_OTHER_x is no
// mistake, unless OTHER is all but the name of a component that is here.
bool Catalog::is_for_absent_component(const std::string& name) const {
  for (const Framework* framework : frameworks()) {
    const std::string prefix = cat(framework->name, "_");
    if (!name.starts_with(prefix)) continue;
    const std::string rest = name.substr(prefix.size());
    const size_t end = rest.find('_');
    if (end == std::string::npos) return false;
    const std::string owner = rest.substr(0, end);
    if (owner == "base") return false;
    return std::ranges::none_of(names_in(*framework), [&](const std::string& present) {
      return rest.starts_with(present) || edit_distance(owner, present) <= (present.size() + 1) / 3;
    });
  }
  return false;
}

void Catalog::warn_of_unknown_names() {
  const std::vector<std::string> known = params_.names();
  std::set<std::string> seen;
  size_t unknown = 0;
  for (const Setting& setting : params_.settings().list) {
    if (params_.find(setting.name) != nullptr || !seen.insert(setting.name).second) continue;
    const Skipped* owner = skipped_owner_of(setting.name);
    const bool is_harmless = owner == nullptr && is_for_absent_component(setting.name) &&
                             !is_one_edit_from_any(setting.name, known);
    if (is_harmless || ++unknown > kMostMistakesShown) continue;
    const std::string what = cat(excerpt(setting.name), " (from ", setting.source, ")");
    const std::string near = nearest(setting.name, known);
    warnings_.push_back(
        owner != nullptr
            ? cat("ignoring ", what, ": skipped ", owner->file.string(), ": ", owner->reason)
            : cat("ignoring the unknown parameter ", what, "; ",
                  near.empty() ? "systole_info lists them all" : cat("did you mean ", near, "?")));
  }
  if (unknown > kMostMistakesShown) {
    warnings_.push_back(
        cat("ignoring ", counted(unknown - kMostMistakesShown, "more unknown parameter")));
  }
}

}  // namespace systole
