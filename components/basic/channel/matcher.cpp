#include "matcher.hpp"

#include <sys/mman.h>

#include <bit>
#include <memory>

#include "../common.hpp"

namespace basic {
namespace {

// Only what is used of a region takes memory.
// Regions double, so that a few small packets take little address space.
constexpr size_t kFirstRegion = size_t{16} << 10U;
constexpr size_t kLargestRegion = size_t{4} << 20U;

size_t size_class(size_t bytes) { return std::bit_width(std::max<size_t>(bytes, 64) - 1); }

}  // namespace

Arena::~Arena() {
  while (regions_ != nullptr) {
    const Header region = *regions_;
    munmap(regions_, region.bytes);
    regions_ = region.next;
  }
}

void* Arena::take(size_t bytes) {
  const size_t index = size_class(bytes);
  if (Header* block = free_.at(index)) {
    free_.at(index) = block->next;
    return block;
  }
  bytes = size_t{1} << index;
  if (bytes > unused_.size()) {
    const size_t usual =
        regions_ != nullptr ? std::min(2 * regions_->bytes, kLargestRegion) : kFirstRegion;
    const size_t size = std::max(usual, bytes + sizeof(Header));
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fatal("there is no memory for packets that await their receives");
    regions_ = new (memory) Header{regions_, size};
    unused_ = std::span(static_cast<char*>(memory), size).subspan(sizeof(Header));
  }
  void* block = unused_.data();
  unused_ = unused_.subspan(bytes);
  return block;
}

void Arena::give(void* block, size_t bytes) {
  Header*& list = free_.at(size_class(bytes));
  list = new (block) Header{list, bytes};
}

void Matcher::grow() {
  const std::span<Queue> old = buckets_;
  buckets_ = {static_cast<Queue*>(arena_.take(4 * old.size_bytes())), 4 * old.size()};
  std::uninitialized_value_construct(buckets_.begin(), buckets_.end());
  shift_ -= 2;
  for (const Queue& queue : old) {
    for (MatchEntry* item = queue.first; item != nullptr;) {
      MatchEntry* next = item->next;
      bucket(item->context, item->tag).push(item);
      item = next;
    }
  }
  if (old.data() != first_buckets_.data()) arena_.give(old.data(), old.size_bytes());
}

}  // namespace basic
