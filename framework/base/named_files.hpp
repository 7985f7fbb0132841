// The parameter files that base_param_files names.
#pragma once

#include "framework/base/settings.hpp"

namespace systole {

// Adds their lines, above the other files' and below the rest. For when all other settings are in.
Settings with_named_files(Settings settings);

}  // namespace systole
