#include "framework/base/selection.hpp"

#include <algorithm>
#include <array>

#include "framework/util/text.hpp"

namespace systole {

std::string selection_text(const std::vector<const Stack*>& stacks, int n_pes) {
  std::vector<std::array<std::string, 4>> rows = {
      {"framework", "component", "priority", "outcome"}};
  for (const Stack* stack : stacks) {
    const char* framework = stack->framework().name;
    const char* outcome = "selected";
    for (const Stack::Module& module : stack->modules()) {
      rows.push_back({framework, module.component->name, cat(module.priority), outcome});
      outcome = "next in line";
    }
    if (const Stack::Module* module = stack->device_module()) {
      rows.push_back(
          {framework, module->component->name, cat(module->priority), "serves device memory"});
    }
    for (const Stack::Loser& loser : stack->losers()) {
      rows.push_back(
          {framework, loser.name, loser.priority ? cat(*loser.priority) : "-", loser.why()});
    }
  }

  std::array<size_t, 3> widths{};
  for (const auto& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], row[i].size() + 2);
  }
  std::string table = cat("the components of this job of ", n_pes, n_pes == 1 ? " PE:" : " PEs:");
  for (const auto& row : rows) {
    table += "\n  ";
    for (size_t i = 0; i < widths.size(); ++i) table += padded(row[i], widths[i]);
    table += row.back();
  }
  return table;
}

}  // namespace systole
