#include "framework/sched/sched.hpp"

#include <algorithm>
#include <array>

#include "framework/util/text.hpp"

namespace systole {

void check_sched_groups(const Stack& stack) {
  static constexpr std::array kOnLists = {SYSTOLE_OPERATION(systole_sched_module_t, list_create),
                                          SYSTOLE_OPERATION(systole_sched_module_t, list_destroy),
                                          SYSTOLE_OPERATION(systole_sched_module_t, list_start),
                                          SYSTOLE_OPERATION(systole_sched_module_t, list_poll)};
  for (const Stack::Module& module : stack.modules()) {
    if ((module.as().flags & SYSTOLE_MCA_WRAPS) != 0) continue;
    const auto has = [&](const Operation& operation) {
      return module.table[operation.offset / sizeof(uintptr_t)] != 0;
    };
    for (const std::span<const Operation> group : {stack.framework().required, {kOnLists}}) {
      const auto present = std::ranges::find_if(group, has);
      const auto absent = std::ranges::find_if_not(group, has);
      if (present == group.end() || absent == group.end()) continue;
      throw Error(cat("sched component ", module.component->name, " (",
                      module.component->file.string(), "): its module has ", present->name,
                      " but lacks ", absent->name));
    }
  }
}

}  // namespace systole
