#include "runtime/shmem/access.hpp"

#include <dlfcn.h>

namespace systole {
namespace {

[[noreturn, gnu::cold]] void not_symmetric(Runtime& runtime, const char* function, const char* what,
                                           const void* address, size_t bytes) {
  if (systole_mca_remote_t place{}; runtime.memory().find_symmetric(address, 1, place)) {
    fail(function, what, " ", address, " is symmetric, but its ",
         bytes == SIZE_MAX ? "length overflows, and runs" : cat(bytes, " bytes run"),
         " past the end of the ", place.segment == Memory::kHeap ? "heap" : "global variables");
  }
  if (systole_mca_remote_t place{}; runtime.memory().device_heap().locate(address, 1, place)) {
    fail(function, what, " ", address, " is symmetric, but its ", bytes,
         " bytes run past the end of its part of the device heap");
  }
  if (runtime.devices().holds(address)) {
    fail(function, what, " ", address,
         " is device memory that is not symmetric: use shmem_malloc_with_hints with "
         "SHMEMX_MALLOC_DEVICE");
  }
  Dl_info owner{};
  fail(function, what, " ", address, " is not symmetric: ",
       dladdr(address, &owner) != 0
           ? cat("it belongs to ", owner.dli_fname, ", and only the executable's variables are")
           : "use memory from shmem_malloc, or a global or static variable");
}

template <class Module>
const Module& module_for_devices(const char* function, const Stack& stack) {
  const auto* module = stack.for_devices<Module>();
  if (module == nullptr) {
    const char* name = stack.framework().name;
    fail(function, "no ", name, " component in use serves device memory; see the parameter ", name);
  }
  return *module;
}

}  // namespace

systole_mca_remote_t check_symmetric(const char* function, const char* what, const void* address,
                                     size_t bytes, Use use, Heaps heaps) {
  Runtime& runtime = running(function);
  const Memory& memory = runtime.memory();
  systole_mca_remote_t place{};
  if (!memory.find_symmetric(address, bytes, place)) {
    if (!runtime.memory().device_heap().locate(address, bytes, place))
      not_symmetric(runtime, function, what, address, bytes);
    memory.check_bounds(function, what, address, bytes);
    if (heaps == Heaps::kAll) return place;
    fail(function, what, " ", address,
         " is in device memory, which the CPU cannot watch or change: ",
         "keep it in host memory, or read it with shmem_atomic_fetch");
  }
  if (use == Use::kWrite && (place.segment == Memory::kConstants ||
                             memory.segments()[static_cast<size_t>(place.segment)].writable == 0)) {
    fail(function, what, " ", address, " is a constant, which cannot be written");
  }
  memory.check_bounds(function, what, address, bytes);
  return place;
}

systole_mca_remote_t check_word(const char* function, const char* what, const void* address,
                                size_t size, Use use, Heaps heaps) {
  const systole_mca_remote_t place = check_symmetric(function, what, address, size, use, heaps);
  if (reinterpret_cast<uintptr_t>(address) % size != 0) {
    fail(function, what, " ", address, " is not aligned to ", size, " bytes");
  }
  return place;
}

Access::Access(const char* function, shmem_ctx_t handle, int rank)
    : runtime(running(function)),
      context(runtime.contexts().get(function, handle)),
      pe(check_pe(function, *context.team, rank)) {
  runtime.mappings().use(pe);
}

bool Access::names_device_memory(systole_mca_remote_t place, const void* buffer) const {
  if (is_on_device(place)) return true;
  // Asking a GPU's driver takes longer than a small put.
  return !process.rma.heap.holds(buffer, 1) && !process.rma.globals.holds(buffer, 1) &&
         runtime.devices().holds(buffer);
}

const systole_rma_module_t& Access::rma_for_devices(const char* function) const {
  return module_for_devices<systole_rma_module_t>(function, *runtime.modules().stack("rma"));
}

const systole_atomic_module_t& Access::atomic_for_devices(const char* function) const {
  return module_for_devices<systole_atomic_module_t>(function, *runtime.modules().stack("atomic"));
}

}  // namespace systole
