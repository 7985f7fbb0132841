#include "framework/base/stack.hpp"

#include <algorithm>
#include <bit>

#include "framework/util/text.hpp"

namespace systole {
namespace {

constexpr size_t kWord = sizeof(uintptr_t);
constexpr size_t kMaxModules = 64;

constexpr uint64_t bit(size_t index) { return uint64_t{1} << index; }

void stop(const Component& component) {
  if (component.table.finalize != nullptr) component.table.finalize();
}

bool is_for_devices(const Stack::Module& module) {
  return (module.as().flags & SYSTOLE_MCA_DEVICE) != 0;
}

}  // namespace

std::string Stack::Loser::why() const {
  return faulty_file.empty() ? reason : cat("skipped ", faulty_file, ": ", reason);
}

Stack::Stack(const Framework& framework, const Catalog& catalog, const Filter& filter,
             const systole_mca_services_t& services, int n_pes)
    : framework_(framework) {
  std::vector<const Component*> on_demand;
  for (const Component& component : catalog.components()) {
    if (component.framework != &framework) continue;
    if (!filter.allows(component.name)) {
      reject(component, "left out by " + filter.param->describe());
    } else if (component.table.on_demand != 0) {
      on_demand.push_back(&component);
    } else {
      query(component, services);
    }
  }
  std::ranges::stable_sort(on_demand, std::greater(), [](auto* c) { return c->priority->number; });
  for (const Component* component : on_demand) {
    if (is_covered_above(component->priority->number, n_pes)) {
      reject(*component, "not needed");
    } else {
      query(*component, services);
    }
  }
  std::ranges::stable_sort(modules_, std::greater(), &Module::priority);
  insist_on_named(filter);
  for (const Skipped& skipped : catalog.skipped()) {
    if (!skipped.could_serve(framework)) continue;
    losers_.push_back({skipped.name, std::nullopt, skipped.reason, skipped.file});
  }

  try {
    choose(n_pes);
  } catch (const Error& error) {
    while (!modules_.empty()) drop(modules_.size() - 1, "available, but not enough");
    if (device_module_) reject(*device_module_->component, "serves only device memory");
    finalize();
    std::string reasons = losers_.empty() ? "\n  none was found" : "";
    for (const Loser& loser : losers_) reasons += cat("\n  ", loser.name, ": ", loser.why());
    throw Error(
        cat("no ", framework.name, " component can be selected", error.what(), ":", reasons));
  }
}

// The catalog does the same for the faults that show before init.
void Stack::insist_on_named(const Filter& filter) {
  for (const Loser& loser : losers_) {
    if (filter.excludes || loser.faulty_file.empty()) continue;
    finalize();
    throw Error(filter.refusal(loser.faulty_file, loser.reason));
  }
}

// The reverse of enable, so that a wrapper can use the next module to the end.
void Stack::finalize() {
  if (device_module_) stop(*device_module_->component);
  device_module_.reset();
  for (const Module& module : modules_) stop(*module.component);
  modules_.clear();
}

void Stack::query(const Component& component, const systole_mca_services_t& services) {
  const systole_mca_component_t& table = component.table;
  if (const char* reason =
          table.init != nullptr ? table.init(&services, component.slot) : nullptr) {
    reject(component, cat("its init failed: ", reason), true);
    return;
  }
  const auto configured = static_cast<int>(component.priority->number);
  Module module{&component, configured, Table(framework_.version.size / kWord)};
  const char* reason = nullptr;
  const systole_mca_module_t* offered = table.query(&module.priority, &reason);
  try {
    if (offered == nullptr)
      throw Error(cat("declined: ", reason != nullptr ? reason : "no reason given"));
    copy_table(module.table.data(), framework_.version, offered, sizeof(systole_mca_module_t));
    const char* missing = missing_operation(module.table);
    if (missing != nullptr &&
        (framework_.choice == Choice::kPerRequest || is_for_devices(module))) {
      throw Error(cat("its module lacks ", missing));
    }
    if (modules_.size() == kMaxModules) throw Error("64 other components came first");
    if (!component.priority->is_default()) module.priority = configured;
    if (is_for_devices(module)) {
      choose_device_module(std::move(module));
    } else {
      modules_.push_back(std::move(module));
    }
  } catch (const Error& error) {
    reject(component, error.what(), offered != nullptr);
    stop(component);
  }
}

void Stack::choose_device_module(Module module) {
  if (!device_module_) {
    device_module_ = std::move(module);
    return;
  }
  if (module.priority > device_module_->priority) std::swap(module, *device_module_);
  reject(*module.component, cat("outranked for device memory (priority ", module.priority, ")"));
  stop(*module.component);
}

void Stack::lead_with_device_module() {
  if (!device_module_) return;
  const Table& front = device_module_->table;
  for (auto& [mask, route] : by_mask_) {
    for (size_t word = framework_.first_operation / kWord; word < front.size(); ++word) {
      if (front[word] != 0) route.table[word] = front[word];
    }
  }
}

bool Stack::is_covered_above(int64_t priority, int n_pes) const {
  const auto covers = [&](const Module& module, int pe) {
    const systole_mca_module_t& head = module.as();
    return module.priority > priority && (head.flags & SYSTOLE_MCA_COMPLETE) != 0 &&
           (head.reaches == nullptr || head.reaches(pe) != 0);
  };
  const auto covers_all = [&](const auto& test) {
    for (int pe = 0; pe < n_pes; ++pe) {
      if (!test(pe)) return false;
    }
    return true;
  };
  if (framework_.choice == Choice::kPerPeer) {
    return covers_all([&](int pe) {
      return std::ranges::any_of(modules_, [&](auto& m) { return covers(m, pe); });
    });
  }
  return std::ranges::any_of(
      modules_, [&](auto& m) { return covers_all([&](int pe) { return covers(m, pe); }); });
}

void Stack::reject(const Component& component, const std::string& reason, bool faulty) {
  losers_.push_back(
      {component.name, component.priority->number, reason, faulty ? component.file.string() : ""});
}

void Stack::drop(size_t index, const std::string& reason) {
  const Module& module = modules_[index];
  losers_.push_back({module.component->name, module.priority, reason, ""});
  stop(*module.component);
  modules_.erase(modules_.begin() + static_cast<ptrdiff_t>(index));
}

Stack::Mask Stack::reach(int pe) const {
  Mask mask = 0;
  for (size_t i = 0; i < modules_.size(); ++i) {
    const auto reaches = modules_[i].as().reaches;
    if (reaches == nullptr || reaches(pe) != 0) mask |= bit(i);
  }
  return mask;
}

// Adds the modules that the merged table depends on to `used`.
Stack::Table Stack::merge(Mask mask, Mask* used) const {
  const size_t first = framework_.first_operation / kWord;
  Table merged(framework_.version.size / kWord);
  Mask above = 0;
  bool wrapped = false;
  for (size_t i = 0; i < modules_.size(); ++i) {
    if ((mask & bit(i)) == 0) continue;
    const Table& table = modules_[i].table;
    if (above == 0) std::copy_n(table.begin(), first, merged.begin());
    const size_t end =
        std::min(merged.size(), above == 0 ? SIZE_MAX : framework_.first_unmerged / kWord);
    above |= bit(i);

    bool needed = wrapped;
    for (size_t word = first; word < end; ++word) {
      if (merged[word] != 0 || table[word] == 0) continue;
      merged[word] = table[word];
      needed = true;
    }
    if (needed && used != nullptr) *used |= above;

    // One module's poll would not know another's requests.
    if (framework_.choice == Choice::kPerRequest) break;
    const bool wraps = (modules_[i].as().flags & SYSTOLE_MCA_WRAPS) != 0;
    if (framework_.choice == Choice::kOneModule && !wraps) break;
    // A wrapper may call any operation, so it needs all down to a module that has them all.
    wrapped = wraps || (wrapped && missing_operation(table) != nullptr);
  }
  return merged;
}

const char* Stack::missing_operation(const Table& table) const {
  for (const Operation& operation : framework_.required) {
    if (table[operation.offset / kWord] == 0) return operation.name;
  }
  return nullptr;
}

void Stack::choose(int n_pes) {
  const auto masks = [&] {
    std::map<Mask, int> first_peer;
    for (int pe = 0; pe < n_pes; ++pe) first_peer.emplace(reach(pe), pe);
    return first_peer;
  };
  const auto drop_unless = [&](Mask keep, const std::string& reason) {
    for (size_t i = modules_.size(); i-- > 0;) {
      if ((keep & bit(i)) == 0) drop(i, reason);
    }
  };

  Mask everywhere = ~Mask{0};
  Mask anywhere = 0;
  for (const auto& [mask, pe] : masks()) {
    everywhere &= mask;
    anywhere |= mask;
  }
  if (framework_.choice == Choice::kPerPeer) {
    drop_unless(anywhere, "reaches no PE");
  } else {
    drop_unless(everywhere, "does not reach every PE");
  }

  Mask used = framework_.choice == Choice::kPerRequest ? ~Mask{0} : 0;
  for (const auto& [mask, pe] : masks()) {
    if (mask == 0) throw Error(modules_.empty() ? "" : cat(" to reach PE ", pe));
    if (const char* missing = missing_operation(merge(mask, &used))) {
      throw Error(cat(" for the operation '", missing, "'"));
    }
    const size_t last = std::bit_width(mask) - 1;
    if ((modules_[last].as().flags & SYSTOLE_MCA_WRAPS) != 0 && (used & bit(last)) != 0) {
      throw Error(cat(" for ", modules_[last].component->name, " to wrap"));
    }
  }
  drop_unless(used, "outranked by " + modules_[std::countr_zero(used)].component->name);

  for (int pe = 0; pe < (framework_.choice == Choice::kPerPeer ? n_pes : 1); ++pe) {
    const Mask mask = reach(pe);
    const auto [entry, is_new] = by_mask_.try_emplace(mask);
    Route& route = entry->second;
    if (is_new) {
      route.table = route.for_host = merge(mask);
      for (size_t i = 0; i < modules_.size(); ++i)
        route.below.push_back(merge(mask >> i >> 1U << i << 1U));
    }
    routes_.push_back(&route);
  }
}

void Stack::enable() {
  std::vector<const Module*> order;
  for (auto module = modules_.rbegin(); module != modules_.rend(); ++module)
    order.push_back(&*module);
  if (device_module_) order.push_back(&*device_module_);
  for (const Module* module : order) {
    const auto enable = module->as().enable;
    if (const char* reason = enable != nullptr ? enable() : nullptr) {
      throw Error(cat(framework_.name, " component ", module->component->name, ": ", reason));
    }
  }
}

const void* Stack::below(const systole_mca_component_t* component, int pe) const {
  if (device_module_ && device_module_->component->identity == component) {
    return route(pe).for_host.data();
  }
  for (size_t i = 0; i < modules_.size(); ++i) {
    if (modules_[i].component->identity == component) return route(pe).below[i].data();
  }
  return nullptr;
}

const Component& Stack::provider(int pe, size_t offset) const {
  const Mask mask = reach(pe);
  for (size_t i = 0; i < modules_.size(); ++i) {
    if ((mask & bit(i)) != 0 && modules_[i].table[offset / kWord] != 0)
      return *modules_[i].component;
  }
  return *modules_.front().component;
}

const Stack::Module& Stack::server(int pe, size_t offset) const {
  const Mask mask = reach(pe);
  for (size_t i = 0; i < modules_.size(); ++i) {
    const Module& module = modules_[i];
    if ((mask & bit(i)) != 0 && module.table[offset / kWord] != 0 &&
        (module.as().flags & SYSTOLE_MCA_WRAPS) == 0)
      return module;
  }
  return modules_.front();
}

void Stack::interpose(size_t offset, uintptr_t function) {
  for (auto& [mask, route] : by_mask_) route.table[offset / kWord] = function;
}

std::string Stack::names() const {
  std::vector<std::string> names;
  names.reserve(modules_.size());
  for (const Module& module : modules_) names.push_back(module.component->name);
  return join(names, ",") +
         (device_module_ ? cat(" (", device_module_->component->name, " for device memory)") : "");
}

}  // namespace systole
