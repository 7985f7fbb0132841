// Allocating device memory, and sharing it with other processes.
#include <algorithm>
#include <utility>

#include "framework/device/state.hpp"

namespace systole {

int Devices::ask_location(const void* address) const {
  return address == nullptr ? SYSTOLE_DEVICE_PAGEABLE : state_->module.locate(address);
}

void* Devices::try_allocate(const char* function, int device, size_t bytes) {
  State& it = state();
  if (device != SYSTOLE_DEVICE_PINNED) it.checked(function, device);
  return bytes != 0 ? it.pool(device).allocate(bytes) : nullptr;
}

void* Devices::allocate(const char* function, int device, size_t bytes) {
  void* block = try_allocate(function, device, bytes);
  if (block == nullptr && bytes != 0) fail(function, shortage(device, bytes));
  return block;
}

std::string Devices::shortage(int device, size_t bytes) {
  return state().pool(device).shortage(bytes);
}

void Devices::free(const char* function, void* address) {
  if (address == nullptr) return;
  if (std::ranges::none_of(state().pools, [&](MemoryPool& pool) { return pool.free(address); })) {
    fail(function, address,
         " is not the start of a block of pooled device or pinned memory, or was freed already");
  }
}

bool Devices::share(const void* address, systole_device_handle_t& handle) {
  State& it = state();
  const int device = ask_location(address);
  if (device < 0 || !it.pool(device).share(address, handle)) return false;
  handle.component = it.identity();
  return true;
}

void* Devices::map(int device, const systole_device_handle_t& handle, bool& atomics) {
  State& it = state();
  if (handle.component != it.identity() || it.module.map == nullptr) return nullptr;
  const std::scoped_lock lock(it.mappings_mutex);
  const auto [entry, is_new] =
      it.mappings.try_emplace({device, {std::begin(handle.module), std::end(handle.module)}});
  State::Mapping& mapping = entry->second;
  if (is_new) {
    int with_atomics = 0;
    mapping.base = static_cast<char*>(it.module.map(device, &handle, &with_atomics));
    mapping.atomics = with_atomics != 0;
  }
  atomics = mapping.atomics;
  return mapping.base != nullptr ? mapping.base + handle.offset : nullptr;
}

void Devices::unmap_all() {
  State& it = state();
  const std::scoped_lock lock(it.mappings_mutex);
  for (const auto& [key, mapping] : std::exchange(it.mappings, {})) {
    if (mapping.base != nullptr) it.module.unmap(key.first, mapping.base);
  }
}

}  // namespace systole
