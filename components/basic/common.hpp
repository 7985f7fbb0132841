// What the basic components share. Like any other, they see only the installed plugin headers.
#pragma once

#include <systole/mca/boot.h>
#include <systole/mca/copy.h>
#include <systole/mca/rma.h>

#include <atomic>
#include <cstring>
#include <string>
#include <type_traits>

#include <systole/mca/support/services.hpp>
#include <systole/mca/support/spin_lock.hpp>

// Starts the definition of the symbol that the loader looks for.
#define BASIC_COMPONENT(FRAMEWORK) \
  extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_##FRAMEWORK##_basic_component

namespace basic {

constexpr int kPriority = 50;
// Flags sit this far apart: CPUs fetch cache lines in pairs.
constexpr size_t kLinePair = 128;

using namespace systole::support;

template <class Module>
const Module* lower_table(const char* framework, int pe) {
  return static_cast<const Module*>(services->table(framework, pe));
}

inline const systole_boot_module_t& boot() {
  return *lower_table<systole_boot_module_t>("boot", 0);
}

// Where something lies in its owner's segments, for telling peers.
struct Location {
  static constexpr int64_t kPrivate = -1;

  static Location of(const void* address, size_t bytes) {
    systole_mca_remote_t where;
    if (services->locate(address, bytes, &where) == 0) return {};
    return {where.segment, where.offset};
  }
  bool is_shared() const { return segment != kPrivate; }
  bool operator==(const Location&) const = default;

  int64_t segment = kPrivate;
  uint64_t offset = 0;
};

// A PE's segments, as the rma framework has mapped them into this process.
class PeerMemory {
 public:
  explicit PeerMemory(int pe) : rma_(lower_table<systole_rma_module_t>("rma", pe)), pe_(pe) {}

  bool is_mapped() const { return systole_rma_maps(rma_, pe_) != 0; }

  template <class T = char>
  T* at(Location location) const {
    char* base = static_cast<char*>(rma_->map(pe_, static_cast<int>(location.segment)));
    return reinterpret_cast<T*>(base + location.offset);
  }

 private:
  const systole_rma_module_t* rma_;
  int pe_;
};

// How often to poll a flag before leaving that to the runtime's wait: about a microsecond.
inline int spin_count() { return services->job->crowded != 0 ? 0 : 2000; }

// Memory that peers can map. Ends the job if none is left.
void* allocate_shared(size_t bytes);

// Does nothing in place, where the buffer may be a constant.
[[gnu::always_inline]] inline void copy_bytes(void* to, const void* from, size_t bytes) {
  if (to != from) systole_mca_copy(to, from, bytes);
}

void copy_blocks(void* dest, const void* source, const systole_rma_blocks_t& blocks);

}  // namespace basic
