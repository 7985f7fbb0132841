#include "framework/device/memory_pool.hpp"

#include <algorithm>

#include "framework/util/text.hpp"

namespace systole {
namespace {

// A GPU's page. Smaller allocations share one, and would be shown to peers together.
constexpr size_t kSmallestSlab = size_t{2} << 20U;
constexpr size_t kLargestSpareSlab = size_t{128} << 20U;

}  // namespace

MemoryPool::~MemoryPool() {
  for (const auto& [base, slab] : slabs_) module_.free(device_, slab.base);
}

MemoryPool::Slab* MemoryPool::holding(const void* address) {
  const auto after = slabs_.upper_bound(address);
  if (after == slabs_.begin()) return nullptr;
  Slab& slab = std::prev(after)->second;
  return std::less<const void*>()(address, slab.base + slab.size) ? &slab : nullptr;
}

size_t MemoryPool::next_slab_size(size_t bytes) {
  if (device_ >= 0) {
    systole_device_properties_t properties{};
    module_.properties(device_, &properties);
    // Spare room in one slab is of no use to a block that needs another.
    if (properties.memory_free < bytes + 8 * kSmallestSlab) return bytes;
  }
  return round_up(std::max(bytes, std::min(held_ / 4, kLargestSpareSlab)), kSmallestSlab);
}

MemoryPool::Slab* MemoryPool::add_slab(size_t size) {
  auto* base = static_cast<char*>(module_.alloc(device_, size));
  if (base == nullptr) return nullptr;
  held_ += size;
  Slab& slab = slabs_.emplace(base, Slab{base, size, Allocator(size)}).first->second;
  by_size_.emplace(size, &slab);
  return &slab;
}

void MemoryPool::give_back_empty_slabs() {
  std::erase_if(by_size_, [&](const auto& entry) {
    const Slab& slab = *entry.second;
    if (slab.shared || slab.blocks.used() != 0) return false;
    char* base = slab.base;
    held_ -= slab.size;
    slabs_.erase(base);
    module_.free(device_, base);
    return true;
  });
}

void* MemoryPool::allocate(size_t bytes) {
  if (bytes > SIZE_MAX / 8) return nullptr;
  bytes = round_up(bytes, SYSTOLE_DEVICE_ALIGNMENT);
  const auto take = [&](Slab& slab) -> void* {
    const auto offset = slab.blocks.allocate(bytes, SYSTOLE_DEVICE_ALIGNMENT);
    return offset ? slab.base + *offset : nullptr;
  };
  const std::scoped_lock lock(mutex_);
  // Small slabs first, so that a small block does not keep a large one from being given back.
  for (auto entry = by_size_.lower_bound(bytes); entry != by_size_.end(); ++entry) {
    Slab& slab = *entry->second;
    if (slab.size - slab.blocks.used() < bytes) continue;
    if (void* block = take(slab)) return block;
  }
  Slab* slab = add_slab(next_slab_size(bytes));
  if (slab == nullptr) {
    give_back_empty_slabs();
    slab = add_slab(bytes);
  }
  return slab != nullptr ? take(*slab) : nullptr;
}

bool MemoryPool::free(void* address) {
  const std::scoped_lock lock(mutex_);
  Slab* slab = holding(address);
  if (slab == nullptr) return false;
  const auto offset = static_cast<size_t>(static_cast<char*>(address) - slab->base);
  if (!slab->blocks.size_of(offset)) return false;
  slab->blocks.free(offset);
  return true;
}

bool MemoryPool::share(const void* address, systole_device_handle_t& handle) {
  const std::scoped_lock lock(mutex_);
  Slab* slab = holding(address);
  if (slab == nullptr || module_.share == nullptr) return false;
  if (!slab->shared && module_.share(slab->base, &slab->handle) == 0) return false;
  slab->shared = true;
  handle = slab->handle;
  handle.offset = static_cast<uint64_t>(static_cast<const char*>(address) - slab->base);
  return true;
}

std::string MemoryPool::shortage(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  size_t used = 0;
  for (const auto& [base, slab] : slabs_) used += slab.blocks.used();
  const std::string sizes = cat(bytes, " bytes were asked for, with ", used, " in use of the ",
                                held_, " that this PE's pool holds");
  if (device_ < 0) return "out of pinned memory: " + sizes;
  systole_device_properties_t properties{};
  module_.properties(device_, &properties);
  return cat("out of memory on device ", device_, " (", &properties.name[0], "): ", sizes,
             "; the device has ", properties.memory_free, " more free, of ", properties.memory);
}

}  // namespace systole
