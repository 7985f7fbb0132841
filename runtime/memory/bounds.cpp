#include "runtime/memory/bounds.hpp"

#include <mutex>

#include "framework/diag/messages.hpp"
#include "runtime/memory/variables.hpp"

namespace systole {

void Bounds::allocated(const void* block, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  blocks_[reinterpret_cast<uintptr_t>(block)] = bytes;
}

void Bounds::freed(const void* block) {
  const std::scoped_lock lock(mutex_);
  blocks_.erase(reinterpret_cast<uintptr_t>(block));
}

void Bounds::check(const char* function, const char* what, const void* address, size_t bytes,
                   bool in_heap) const {
  if (bytes == 0) return;
  const auto at = reinterpret_cast<uintptr_t>(address);
  const auto must_fit = [&](uintptr_t start, size_t size, const auto& name) {
    const size_t offset = at - start;
    if (offset < size && bytes <= size - offset) return;
    fail(function, what, " ", address, " runs past the end of its allocation: ", bytes,
         " bytes at offset ", offset, " of ", name(), ", which has ", size, " bytes (base_check)");
  };

  if (!in_heap) {
    if (const Variable* variable = variable_at(address)) {
      must_fit(variable->start, variable->size, [&] { return "the variable " + variable->name(); });
    }
    return;
  }
  const std::shared_lock lock(mutex_);
  const auto after = blocks_.upper_bound(at);
  const auto block = after == blocks_.begin() ? blocks_.end() : std::prev(after);
  if (block == blocks_.end() || at - block->first >= block->second + kGap) {
    fail(function, what, " ", address,
         " is in the symmetric heap, but in no allocation: it was freed, or lies past the end of "
         "one (base_check)");
  }
  must_fit(block->first, block->second, [] { return "a block of the heap"; });
}

}  // namespace systole
