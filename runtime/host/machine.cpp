#include "runtime/host/machine.hpp"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <system_error>

namespace systole {
namespace {

// One cpu_set_t holds 1024 CPUs; Linux can be built for 8192.
using CpuMask = std::array<cpu_set_t, 8>;

// Sets a variable for a while, so that children do not inherit it.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() {
    if (old_) {
      setenv(name_, old_->c_str(), 1);
    } else {
      unsetenv(name_);
    }
  }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

// Null if hwloc cannot tell.
Topology load_topology(bool only_thread, bool with_caches = false) {
  // The plugins find devices, and bring in libraries that take longer to load than a job to start.
  std::optional<ScopedVariable> no_plugins;
  if (only_thread) no_plugins.emplace("HWLOC_PLUGINS_PATH", "");
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return {nullptr, hwloc_topology_destroy};
  Topology topology(raw, hwloc_topology_destroy);
  hwloc_topology_set_all_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (with_caches)
    hwloc_topology_set_type_filter(raw, HWLOC_OBJ_L3CACHE, HWLOC_TYPE_FILTER_KEEP_ALL);
  // The affinity mask already reflects the control group, so hwloc need not look for that.
  unsigned long flags = HWLOC_TOPOLOGY_FLAG_WHOLE_SYSTEM;
#if HWLOC_API_VERSION >= 0x00020100
  // This back end moves to every CPU in turn, to learn what the kernel has already told us.
  hwloc_topology_set_components(raw, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
#endif
#if HWLOC_API_VERSION >= 0x00020800
  flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
           HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
  hwloc_topology_set_flags(raw, flags);
  if (hwloc_topology_load(raw) != 0) topology.reset();
  return topology;
}

// The CPUs in each object of this type. One that is in none joins a last group, and one that is in
// several, as beside high-bandwidth memory, belongs to the first.
std::vector<Cpus> group_by(const Topology& topology, hwloc_obj_type_t type, Cpus left) {
  std::vector<Cpus> groups;
  hwloc_obj_t object = nullptr;
  while (topology &&
         (object = hwloc_get_next_obj_by_type(topology.get(), type, object)) != nullptr) {
    const auto inside = std::ranges::stable_partition(
        left, [&](unsigned cpu) { return hwloc_bitmap_isset(object->cpuset, cpu) == 0; });
    if (!inside.empty()) groups.emplace_back(inside.begin(), inside.end());
    left.erase(inside.begin(), inside.end());
  }
  if (!left.empty()) groups.push_back(left);
  return groups;
}

// Part `index` of `parts` contiguous ones, whose sizes differ by one at most.
template <typename Item>
std::span<const Item> share(const std::vector<Item>& items, size_t index, size_t parts) {
  return {items.data() + items.size() * index / parts,
          items.data() + items.size() * (index + 1) / parts};
}

std::vector<Cpus> share_cores(const std::vector<Cpus>& cores, size_t n_pes) {
  std::vector<Cpus> places(n_pes);
  for (size_t pe = 0; pe < n_pes; ++pe) {
    for (const Cpus& core : share(cores, pe, n_pes)) {
      places[pe].insert(places[pe].end(), core.begin(), core.end());
    }
  }
  return places;
}

// No core gets a second PE before every core has one. There must be a thread for each PE.
std::vector<Cpus> share_threads(const std::vector<Cpus>& cores, size_t n_pes) {
  std::vector<size_t> load(cores.size());
  for (size_t core = 0, placed = 0; placed < n_pes; core = (core + 1) % cores.size()) {
    if (load[core] == cores[core].size()) continue;
    ++load[core];
    ++placed;
  }
  std::vector<Cpus> places;
  for (size_t core = 0; core < cores.size(); ++core) {
    for (size_t i = 0; i < load[core]; ++i) {
      const auto threads = share(cores[core], i, load[core]);
      places.emplace_back(threads.begin(), threads.end());
    }
  }
  return places;
}

}  // namespace

Machine::Machine(bool only_thread) : only_thread_(only_thread) {
  CpuMask mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot get the allowed CPUs");
  }
  for (unsigned cpu = 0; cpu < mask.size() * CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) allowed_.push_back(cpu);
  }
}

const std::vector<Cpus>& Machine::cores() {
  if (!cores_.empty()) return cores_;
  const Topology topology = load_topology(only_thread_);
  hwloc_obj_t last_core = nullptr;
  hwloc_obj_t thread = nullptr;
  while (topology &&
         (thread = hwloc_get_next_obj_by_type(topology.get(), HWLOC_OBJ_PU, thread)) != nullptr) {
    if (!std::ranges::binary_search(allowed_, thread->os_index)) continue;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology.get(), HWLOC_OBJ_CORE, thread);
    if (core == nullptr || core != last_core) cores_.emplace_back();
    cores_.back().push_back(thread->os_index);
    last_core = core;
  }
  // Some containers hide or renumber CPUs in /sys. Each of those counts as a core.
  for (const unsigned cpu : allowed_) {
    if (!topology || hwloc_get_pu_obj_by_os_index(topology.get(), cpu) == nullptr)
      cores_.push_back({cpu});
  }
  sockets_ = group_by(topology, HWLOC_OBJ_PACKAGE, allowed_);
  numa_nodes_ = group_by(topology, HWLOC_OBJ_NUMANODE, allowed_);
  return cores_;
}

std::vector<Cpus> Machine::divide(size_t count) {
  if (count <= 1 || count > allowed_.size()) return std::vector<Cpus>(count);
  return count <= cores().size() ? share_cores(cores(), count) : share_threads(cores(), count);
}

std::vector<systole_mca_place_t> places_of(const std::vector<Cpus>& bindings) {
  const Topology topology = load_topology(false, true);
  const auto around = [&](const Cpus& cpus, hwloc_obj_type_t type) -> uint8_t {
    hwloc_obj_t object = nullptr;
    while (topology && !cpus.empty() &&
           (object = hwloc_get_next_obj_by_type(topology.get(), type, object)) != nullptr) {
      if (std::ranges::all_of(
              cpus, [&](unsigned cpu) { return hwloc_bitmap_isset(object->cpuset, cpu) != 0; }))
        return static_cast<uint8_t>(object->logical_index % UINT8_MAX + 1);
    }
    return 0;
  };
  std::vector<systole_mca_place_t> places;
  places.reserve(bindings.size());
  for (const Cpus& cpus : bindings)
    places.push_back({around(cpus, HWLOC_OBJ_PACKAGE), around(cpus, HWLOC_OBJ_L3CACHE)});
  return places;
}

bool bind_to_cpus(const Cpus& cpus) {
  CpuMask mask{};
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace systole
