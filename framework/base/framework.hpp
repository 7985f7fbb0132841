// What the base has to know about a framework in order to load and choose its components.
#pragma once

#include <systole/mca/rma.h>

#include <span>

namespace systole {

enum class Choice {
  kOneModule,  // the best module, and those that it wraps
  kPerJob,     // operation by operation, among the modules that reach every PE
  kPerPeer,    // operation by operation, among the modules that reach the peer
  kPerRequest  // all modules stay, and the framework picks among them
};

struct Operation {
  const char* name;
  size_t offset;
};

#define SYSTOLE_OPERATION(table, name) \
  ::systole::Operation { #name, offsetof(table, name) }

// Where the operations start in a function table.
constexpr size_t kAfterBase = sizeof(systole_mca_module_t);
constexpr size_t kAfterOrdering = kAfterBase + sizeof(systole_mca_ordering_t);

struct Framework {
  const char* name;
  const char* help;
  systole_mca_version_t version;
  Choice choice;
  size_t first_operation;  // the offset of the first entry that falls to the next module
  std::span<const Operation> required;
  // The entries from this offset on are other forms of earlier ones. A lower module's would bypass
  // the higher modules, so only the highest supplies them.
  size_t first_unmerged = SIZE_MAX;
};

// Lowest first.
std::span<const Framework* const> frameworks();

}  // namespace systole
