#include "runtime/memory/heap.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <systole/mca/support/mapping.hpp>
#include <utility>

#include "framework/diag/messages.hpp"
#include "framework/util/values.hpp"

namespace systole {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kLeastBaseAlignment = size_t{2} << 20U;
constexpr size_t kMostBaseAlignment = size_t{1} << 30U;
// From these sizes on, pages go back to the kernel. Below them, faulting them in again would cost
// more than it saves.
constexpr size_t kDiscardOnFree = size_t{32} << 20U;
constexpr size_t kDiscardToZero = size_t{1} << 20U;

}  // namespace

Heap::Heap(size_t size, std::string variable, Bounds* bounds, LargePages* large_pages, int copies)
    : alignment_(std::clamp(std::bit_floor(size), kLeastBaseAlignment, kMostBaseAlignment)),
      memory_("systole-heap", size, alignment_, copies),
      allocator_(memory_.size()),
      variable_(std::move(variable)),
      bounds_(bounds),
      large_pages_(memory_.is_from_pool() ? nullptr : large_pages) {}

void Heap::explain_once(const char* reason, const std::string& text) {
  if (explained_.insert(reason).second) warn(text);
}

size_t Heap::offset_of(const void* block) const {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(memory_.base());
}

void Heap::note_growth() {
  const size_t now = round_up(allocator_.high_water(), page_size());
  const size_t before = high_water_.exchange(now, std::memory_order_relaxed);
  if (before == now) return;
  memory_.dump_up_to(now);
  if (large_pages_ != nullptr) large_pages_->watch(memory_.file(), memory_.base(), now);
  // The pool's pages are reserved anyway, and lie on the node of whoever touches them first. No
  // peer knows of these yet.
  for (size_t at = round_up(before, support::kLargePage); memory_.is_from_pool() && at < now;
       at += support::kLargePage)
    memory_.base()[at] = 0;
}

void Heap::discard(void* block, size_t bytes) {
  memory_.discard(offset_of(block), bytes);
  if (large_pages_ != nullptr) large_pages_->release(static_cast<char*>(block), bytes);
}

void* Heap::allocate(const char* function, size_t bytes, size_t alignment) {
  if (alignment > alignment_) {
    explain_once("large alignment", cat(function, " returns NULL: this heap aligns to at most ",
                                        size_text(alignment_)));
    return nullptr;
  }
  alignment = std::max(alignment, Allocator::kGrain);
  auto offset = allocator_.allocate(with_gap(bytes),
                                    std::max(alignment, bytes >= kCacheLine ? kCacheLine : 0));
  if (!offset) offset = allocator_.allocate(bytes, alignment);
  if (!offset) {
    explain_once("no room", cat(function, " returns NULL: there is no room for ", size_text(bytes),
                                " in the symmetric heap, with ", size_text(allocator_.used()),
                                " of ", size_text(memory_.size()), " in use; raise ", variable_));
    return nullptr;
  }
  note_growth();
  if (bounds_ != nullptr) bounds_->allocated(memory_.base() + *offset, bytes);
  return memory_.base() + *offset;
}

void* Heap::allocate_zeroed(const char* function, size_t bytes) {
  void* block = allocate(function, bytes);
  if (block == nullptr) return nullptr;
  if (bytes >= kDiscardToZero) {
    discard(block, bytes);
  } else {
    std::memset(block, 0, bytes);
  }
  return block;
}

void* Heap::reallocate(const char* function, void* block, size_t bytes) {
  const size_t old_bytes = size_of(function, block);
  if (allocator_.resize(offset_of(block), with_gap(bytes)) ||
      allocator_.resize(offset_of(block), bytes)) {
    if (bounds_ != nullptr) bounds_->allocated(block, bytes);
    note_growth();
    return block;
  }
  void* moved = allocate(function, bytes);
  if (moved == nullptr) return nullptr;
  if (old_bytes < kDiscardToZero) {
    std::memcpy(moved, block, old_bytes);
  } else {
    // What was never touched stays so, on both sides.
    discard(moved, old_bytes);
    memory_.file().each_data_run(offset_of(block), old_bytes, [&](size_t offset, size_t length) {
      std::memcpy(static_cast<char*>(moved) + (offset - offset_of(block)), memory_.base() + offset,
                  length);
    });
  }
  free(function, block);
  return moved;
}

void Heap::free(const char* function, void* block) {
  const size_t bytes = size_of(function, block);
  allocator_.free(offset_of(block));
  if (bounds_ != nullptr) bounds_->freed(block);
  if (bytes < kDiscardOnFree) return;
  memory_.release(offset_of(block), bytes);
  if (large_pages_ != nullptr) large_pages_->release(static_cast<char*>(block), bytes);
}

size_t Heap::size_of(const char* function, const void* block) const {
  const auto bytes = allocator_.size_of(offset_of(block));
  if (!bytes) {
    fail(function, "address ", block,
         " is not a block of the symmetric heap: it was never allocated there, or is already free");
  }
  return *bytes;
}

}  // namespace systole
