#include "runtime/memory/memory.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "framework/base/doorbell.hpp"
#include "framework/diag/messages.hpp"
#include "framework/util/values.hpp"
#include "runtime/memory/numa.hpp"
#include "runtime/memory/variables.hpp"

namespace systole {
namespace {

// The choices of base_large_pages.
enum : uint8_t { kAuto, kTransparent, kOff };

constexpr size_t kScratchAlignment = 128;
constexpr size_t kDiscardScratch = size_t{32} << 20U;

// A size that the user did not choose shrinks to fit the process's limits: the segments of all the
// host's PEs together take at most 1/share of its address space.
size_t within_limits(size_t size, int pes_on_host, size_t share) {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0) {
    size =
        std::min(size, std::bit_floor(limit.rlim_cur / share / static_cast<size_t>(pes_on_host)));
  }
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0) size = std::min(size, std::bit_floor(limit.rlim_cur));
  return size;
}

template <class Step>
void explained(const char* what, const std::string& remedy, const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    throw Error(cat("cannot set up ", what, ": ", error.what(), remedy));
  }
}

systole_mca_segment_t segment_of(const SharedMemory& memory) {
  return {.base = memory.base(), .size = memory.size(), .fd = memory.file().fd(), .writable = 1};
}

}  // namespace

Memory::Memory(Globals& globals, DeviceHeap& device_heap, const Environment& environment,
               const Params& params, int pes_on_host)
    : globals_(globals), device_heap_(device_heap) {
  const Param& scratch_size = *params.find("base_scratch_size");
  if (params.find("base_check")->number != 0) bounds_ = std::make_unique<Bounds>();
  const int64_t pages = params.find("base_large_pages")->number;
  explained("the symmetric heap", "; see " + environment.heap_variable + " and ulimit", [&] {
    heap_ = std::make_unique<Heap>(environment.heap_size.value_or(within_limits(
                                       Environment::kDefaultHeapSize, pes_on_host, 2)),
                                   environment.heap_variable, bounds(),
                                   pages != kOff ? &large_pages_ : nullptr,
                                   pages == kAuto ? pes_on_host : 0);
  });
  explained("the components' shared memory", "; see " + scratch_size.name + " and ulimit", [&] {
    const auto size = static_cast<size_t>(scratch_size.number);
    scratch_ = std::make_unique<SharedMemory>(
        "systole-scratch", scratch_size.is_default() ? within_limits(size, pes_on_host, 8) : size,
        page_size());
    scratch_allocator_ = std::make_unique<Allocator>(scratch_->size());
  });
  explained("the global variables", "", [&] { globals.share(); });

  segments_ = {segment_of(heap_->memory()), segment_of(*scratch_)};
  segments_.insert(segments_.end(), globals.segments().begin(), globals.segments().end());
  keep_on_own_node(segments_);
  if (const auto& statics = segments_[kGlobals]; pages != kOff && statics.writable != 0)
    large_pages_.watch(globals.file(), static_cast<char*>(statics.base), statics.size);
  doorbell_offset_ = static_cast<size_t>(
      static_cast<char*>(allocate_scratch(Doorbell::bytes_for(pes_on_host))) - scratch_->base());
}

std::string Memory::layout() const {
  std::vector<std::string> globals;
  for (size_t i = kGlobals; i < segments_.size(); ++i) globals.push_back(cat(segments_[i].size));
  return cat("heap ", segments_[kHeap].size, ", scratch ", segments_[kScratch].size, ", globals ",
             join(globals, "+"));
}

bool Memory::locate(const void* address, size_t bytes, systole_mca_remote_t& where) const {
  for (const systole_mca_segment_t& segment : segments_) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(segment.base);
    if (offset < segment.size && bytes <= segment.size - offset) {
      where.segment = static_cast<int>(&segment - segments_.data());
      where.offset = offset;
      return true;
    }
  }
  return false;
}

bool Memory::find_symmetric(const void* address, size_t bytes, systole_mca_remote_t& where) const {
  if (locate(address, bytes, where)) return where.segment != kScratch;
  where.segment = kConstants;
  return globals_.is_constant(address, bytes);
}

std::optional<systole_mca_remote_t> Memory::heap_place(const void* address) const {
  systole_mca_remote_t place{};
  const bool found =
      locate(address, 1, place) ? place.segment == kHeap : device_heap_.locate(address, 1, place);
  return found ? std::optional(place) : std::nullopt;
}

std::string Memory::heap_place_text(systole_mca_remote_t place) {
  if (place.segment == kHeap) return cat("heap+", place.offset);
  return cat("device segment ", place.segment - SYSTOLE_DEVICE_SEGMENTS, "+", place.offset);
}

std::string Memory::place_text(const void* address) const {
  if (const auto place = heap_place(address)) return heap_place_text(*place);
  if (const Variable* variable = variable_at(address)) {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - variable->start;
    return variable->name() + (offset != 0 ? cat("+", offset) : "");
  }
  systole_mca_remote_t place{};
  return locate(address, 1, place) ? cat("globals+", place.offset) : "a constant";
}

size_t Memory::in_use(int segment) {
  if (segment == kHeap) return heap_->high_water();
  if (segment != kScratch) return segments_.at(static_cast<size_t>(segment)).size;
  const std::scoped_lock lock(scratch_mutex_);
  return scratch_allocator_->high_water();
}

void Memory::keep_pages() {
  heap_->keep_pages();
  scratch_->keep_pages();
}

void* Memory::allocate_scratch(size_t bytes) {
  if (bytes > scratch_->size()) return nullptr;
  const std::scoped_lock lock(scratch_mutex_);
  const auto offset = scratch_allocator_->allocate(
      round_up(std::max<size_t>(bytes, 1), kScratchAlignment), kScratchAlignment);
  return offset ? scratch_->base() + *offset : nullptr;
}

void Memory::free_scratch(void* address) {
  if (address == nullptr) return;
  const std::scoped_lock lock(scratch_mutex_);
  const auto offset = static_cast<size_t>(static_cast<char*>(address) - scratch_->base());
  const auto bytes = scratch_allocator_->size_of(offset);
  if (!bytes) fail("shared_free", "a component freed ", address, ", which is not allocated");
  if (*bytes >= kDiscardScratch) scratch_->release(offset, *bytes);
  scratch_allocator_->free(offset);
}

}  // namespace systole
