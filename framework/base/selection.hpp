// What base_verbose prints.
#pragma once

#include "framework/base/stack.hpp"

namespace systole {

// A row for each component of each framework: its priority, and that it is in use or why it is not.
std::string selection_text(const std::vector<const Stack*>& stacks, int n_pes);

}  // namespace systole
