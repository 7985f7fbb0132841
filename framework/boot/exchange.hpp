// Start-up exchanges over the boot module's keys.
#pragma once

#include <systole/mca/boot.h>

#include <string>

#include "framework/boot/control.hpp"

namespace systole {

// Collective. Throws, showing both texts, on each PE whose text differs from PE 0's.
void agree(const systole_boot_module_t& boot, const std::string& key, const std::string& text);
// Its two halves, for either side of a fence that is made anyway.
void propose(const systole_boot_module_t& boot, const std::string& key, const std::string& text);
void compare(const systole_boot_module_t& boot, const std::string& key, const std::string& text);

// Collective: the flags that are set on any PE. `control` may be null.
uint64_t on_any_pe(const systole_boot_module_t& boot, control::Control* control, uint64_t flags);

}  // namespace systole
