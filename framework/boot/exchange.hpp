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

// The PEs of this host that may use just the same CPUs as this one, and its place among them.
struct CpuShare {
  int sharers;
  int turn;
};

struct Neighbours {
  int count;     // of PEs on this host
  bool crowded;  // they have fewer CPUs between them than that
  bool threads;  // any PE of the job asked for SHMEM_THREAD_MULTIPLE
  bool fabric;   // every PE of the job sees a fabric device
  CpuShare share;
};

// Collective. `control` may be null.
Neighbours meet_neighbours(const systole_boot_module_t& boot, control::Control* control,
                           bool threads, bool has_fabric);

}  // namespace systole
