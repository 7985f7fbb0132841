#include "framework/modules.hpp"

#include <set>

#include "framework/base/selection.hpp"
#include "framework/boot/boot.hpp"
#include "framework/boot/exchange.hpp"
#include "framework/coll/coll.hpp"
#include "framework/device/device.hpp"
#include "framework/diag/messages.hpp"
#include "framework/sched/sched.hpp"
#include "framework/util/elf_file.hpp"

namespace systole {

namespace {

// A coll module of version 1.0 may pass on a request that is too short to have a signature.
bool all_know_signatures(const Stack& coll) {
  const auto knows = [](const Stack::Module& module) { return module.as().version.minor >= 1; };
  return std::ranges::all_of(coll.modules(), knows) &&
         (coll.device_module() == nullptr || knows(*coll.device_module()));
}

}  // namespace

void Modules::open_boot(const Filter& filter) {
  stacks_.clear();
  Stack& stack =
      *stacks_.emplace_back(std::make_unique<Stack>(kBoot, catalog_, filter, services_, 1));
  stack.enable();
  progress_.boot = stack.table<systole_boot_module_t>(0);
  job_.pe = boot()->pe();
  job_.n_pes = boot()->n_pes();
  // The last is the one below any wrappers.
  if ((stack.modules().back().as().flags & SYSTOLE_BOOT_KEYS_ONLY) != 0) {
    const Params& params = catalog_.params();
    control_ = std::make_unique<control::Control>(
        stack, services_,
        control::Settings{split(params.find("base_interfaces")->text, ","),
                          std::chrono::milliseconds(params.find("base_departure_delay")->number)});
  }
  attach_messages(boot());
  admit(stack);
}

Stack& Modules::open(const Framework& framework) {
  Stack& stack = *stacks_.emplace_back(std::make_unique<Stack>(
      framework, catalog_, catalog_.filter(framework), services_, job_.n_pes));
  agree(*boot(), cat("the ", framework.name, " components"), stack.names());
  stack.enable();
  admit(stack);
  if (&framework == &kRma) {
    rma_ = &stack;
  } else if (&framework == &kAtomic) {
    atomic_ = stack.table<systole_atomic_module_t>(0);
  } else if (&framework == &kChannel) {
    stack.lead_with_device_module();
    channel_ = &stack;
  } else if (&framework == &kSched) {
    check_sched_groups(stack);
  } else if (&framework == &kColl) {
    job_.signed_collectives = all_know_signatures(stack) ? 1 : 0;
  }
  return stack;
}

std::unique_ptr<Stack> Modules::open_devices(bool for_use) {
  auto stack = std::make_unique<Stack>(kDevice, catalog_, catalog_.filter(kDevice), services_, 1);
  if (for_use) {
    devices_ = stack.get();
    stack->enable();
  }
  return stack;
}

void Modules::admit(const Stack& stack) {
  for (const Stack::Loser& loser : stack.losers()) {
    // Otherwise a user who raised its priority would not learn that another component ran.
    const Param* priority =
        catalog_.params().find(lower(cat(stack.framework().name, "_", loser.name, "_priority")));
    if (job_.pe == 0 && loser.priority && !loser.faulty_file.empty() && !priority->is_default())
      say(cat("warning: ignoring ", priority->describe(), ": ", loser.why()));
  }
  for (const auto& module : stack.modules()) progress_.add(module.as().progress);
  if (const auto* module = stack.for_devices()) {
    // A PE that has no device of its own may still be sent a packet from one.
    (&stack.framework() == &kChannel ? progress_ : device_progress_).add(module->progress);
  }
}

void Modules::close_above_boot() {
  device_progress_.clear();
  // A stack stays in the list meanwhile, as its modules may still call those below them.
  for (; stacks_.size() > 1; stacks_.pop_back()) stacks_.back()->finalize();
}

void Modules::close_boot() {
  devices_ = nullptr;
  attach_messages(nullptr);
  control_.reset();
  stacks_.front()->finalize();
  stacks_.clear();
}

const void* Modules::below(const systole_mca_component_t* component, int pe) const {
  for (const auto& stack : stacks_) {
    if (const void* table = stack->below(component, pe)) return table;
  }
  const Stack* devices = devices_;
  return devices != nullptr ? devices->below(component, pe) : nullptr;
}

const Stack* Modules::stack(std::string_view framework) const {
  for (const auto& stack : stacks_) {
    if (stack->framework().name == framework) return stack.get();
  }
  return nullptr;
}

bool Modules::are_settled() const {
  bool settled = true;
  for (const auto& stack : stacks_) {
    for (const Stack::Module& module : stack->modules()) {
      const auto ask = module.component->table.settled;
      settled = (ask == nullptr || ask() != 0) && settled;
    }
  }
  return settled;
}

bool Modules::are_concurrent() const {
  const auto allows = [&](const Stack::Module& module) {
    return job_.threads != 0 || (module.as().flags & SYSTOLE_MCA_CONCURRENT) != 0;
  };
  return std::ranges::all_of(stacks_, [&](const auto& stack) {
    if (&stack->framework() == &kBoot && boot()->base.progress == nullptr) return true;
    return std::ranges::all_of(stack->modules(), allows) &&
           (stack->device_module() == nullptr || allows(*stack->device_module()));
  });
}

bool Modules::clean_up_at_exit() const {
  std::set<std::filesystem::path> files;
  for (const auto& stack : stacks_) {
    for (const Stack::Module& module : stack->modules()) files.insert(module.component->file);
    if (const Stack::Module* module = stack->device_module()) files.insert(module->component->file);
  }
  return std::ranges::any_of(files, [](const std::filesystem::path& file) {
    return std::ranges::count(ElfFile(file).symbols(STT_FUNC, SHT_DYNSYM), "__cxa_atexit",
                              &ElfFile::Symbol::name) != 0;
  });
}

std::string Modules::without_settled() const {
  for (const auto& stack : std::span(stacks_).subspan(1)) {
    for (const Stack::Module& module : stack->modules()) {
      if (module.component->table.settled == nullptr &&
          (module.as().flags & (SYSTOLE_MCA_WRAPS | SYSTOLE_MCA_DIRECT)) == 0) {
        return cat(stack->framework().name, "/", module.component->name);
      }
    }
  }
  return {};
}

std::string Modules::selection_report(const Stack* devices) const {
  std::vector<const Stack*> all;
  all.reserve(stacks_.size() + 1);
  for (const auto& stack : stacks_) all.push_back(stack.get());
  if (devices != nullptr) all.insert(all.begin() + 1, devices);
  return selection_text(all, job_.n_pes);
}

}  // namespace systole
