// The routines of the symmetric heap.
#include "runtime/shmem/define.hpp"

#include <shmemx.h>

#include <bit>

#include "runtime/shmem/access.hpp"

using namespace systole;

namespace {

constexpr uint64_t kOnDevice = 1;

// The words are the size, the alignment or 0, and the kind of memory.
std::string describe_allocation(const CollectiveCall& call) {
  const auto [size, alignment, kind] = call.words;
  return cat(size, " bytes", alignment != 0 ? cat(", alignment ", alignment) : "",
             kind == kOnDevice ? ", SHMEMX_MALLOC_DEVICE" : "");
}

// The words are the block's segment and offset, and its new size or 0.
std::string describe_block(const CollectiveCall& call) {
  const auto [segment, offset, size] = call.words;
  return cat(Memory::heap_place_text({.segment = static_cast<int>(segment), .offset = offset}),
             size != 0 ? cat(", ", size, " bytes") : "");
}

// A call with a size of 0 or a null block is not collective, which base_check may have to explain.
void skip(const char* function, const char* arguments) {
  if (const auto& check = running(function).teams().world().check) check->skip(function, arguments);
}

// Whether there is anything to allocate.
bool agree_on_size(const char* function, size_t size, size_t alignment = 0, uint64_t kind = 0) {
  if (size == 0) {
    skip(function, "0 bytes");
    return false;
  }
  running(function).teams().world().agree_on(
      {function, {size, alignment, kind}, describe_allocation});
  return true;
}

void agree_on_block(const char* function, const void* block, size_t size) {
  const Runtime& runtime = running(function);
  systole_mca_remote_t place{};
  if (!runtime.memory().locate(block, 1, place))
    runtime.memory().device_heap().locate(block, 1, place);
  runtime.teams().world().agree_on(
      {function, {static_cast<uint64_t>(place.segment), place.offset, size}, describe_block});
}

void note_size(const char* function, const void* block, size_t size) {
  Bounds* bounds = running(function).memory().bounds();
  if (bounds != nullptr && block != nullptr) bounds->allocated(block, size);
}

// The block has at least `least` bytes, of which the user may touch `size`.
void* allocate(const char* function, size_t size, size_t alignment = 0, size_t least = 0) {
  const Runtime& runtime = running(function);
  if (!agree_on_size(function, size, alignment)) return nullptr;
  void* block = runtime.memory().heap().allocate(function, std::max(size, least), alignment);
  if (least > size) note_size(function, block, size);
  runtime.barrier_all(function);
  return block;
}

void* allocate_aligned(const char* function, size_t alignment, size_t size) {
  const Runtime& runtime = running(function);
  if (std::has_single_bit(alignment)) return allocate(function, size, alignment);
  if (agree_on_size(function, size, alignment)) {
    runtime.barrier_all(function);
    runtime.memory().heap().explain_once(
        "bad alignment",
        cat(function, " returns NULL: the alignment is ", alignment, ", not a power of two"));
  }
  return nullptr;
}

void* allocate_on_device(const char* function, size_t size) {
  Runtime& runtime = running(function);
  if (!agree_on_size(function, size, 0, kOnDevice)) return nullptr;
  void* block =
      runtime.memory().device_heap().allocate(function, size, *runtime.teams().world().router);
  note_size(function, block, size);
  runtime.barrier_all(function);
  return block;
}

bool in_device_heap(const Runtime& runtime, const void* block) {
  systole_mca_remote_t place{};
  return runtime.memory().device_heap().locate(block, 1, place);
}

void release(const char* function, void* block) {
  // Destructors free their blocks also when the job fails, or after an early implicit finalize.
  if (is_past_exit()) return;
  Runtime& runtime = running(function);
  if (block == nullptr) {
    skip(function, "NULL");
    return;
  }
  const bool on_device = in_device_heap(runtime, block);
  // Before the barrier, where a PE that is alone in its mistake would wait.
  on_device ? runtime.memory().device_heap().size_of(function, block)
            : runtime.memory().heap().size_of(function, block);
  agree_on_block(function, block, 0);
  runtime.barrier_all(function);
  if (on_device) {
    runtime.memory().device_heap().free(block);
    if (Bounds* bounds = runtime.memory().bounds()) bounds->freed(block);
  } else {
    runtime.memory().heap().free(function, block);
  }
}

void* reallocate_on_device(const char* function, void* block, size_t size) {
  Runtime& runtime = running(function);
  const size_t kept = std::min(size, runtime.memory().device_heap().size_of(function, block));
  void* result = allocate_on_device(function, size);
  if (result == nullptr) return nullptr;
  runtime.devices().copy_and_wait(function, runtime.devices().locate(result), result, block, kept);
  release(function, block);
  return result;
}

void* reallocate(const char* function, void* block, size_t size) {
  if (block == nullptr) return allocate(function, size);
  if (size == 0) {
    release(function, block);
    return nullptr;
  }
  const Runtime& runtime = running(function);
  if (in_device_heap(runtime, block)) return reallocate_on_device(function, block, size);
  runtime.memory().heap().size_of(function, block);
  agree_on_block(function, block, size);
  runtime.barrier_all(function);
  void* result = runtime.memory().heap().reallocate(function, block, size);
  runtime.barrier_all(function);
  return result;
}

}  // namespace

SYSTOLE_ROUTINE(void*, shmem_malloc, (size_t size)) { return allocate("shmem_malloc", size); }
SYSTOLE_ROUTINE(void*, shmalloc, (size_t size)) { return allocate("shmalloc", size); }

// Words that PEs contend for get cache lines of their own.
SYSTOLE_ROUTINE(void*, shmem_malloc_with_hints, (size_t size, long hints)) {
  constexpr long kContended = SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE;
  // Among other undefined bits, this one is no request for a device.
  if ((hints & ~kContended) == SHMEMX_MALLOC_DEVICE)
    return allocate_on_device("shmem_malloc_with_hints", size);
  constexpr size_t kApart = 128;
  const bool contended = (hints & kContended) != 0;
  return contended && size != 0 ? allocate("shmem_malloc_with_hints", size, kApart, kApart)
                                : allocate("shmem_malloc_with_hints", size);
}

SYSTOLE_ROUTINE(void*, shmem_calloc, (size_t count, size_t size)) {
  const Runtime& runtime = running("shmem_calloc");
  if (!agree_on_size("shmem_calloc", saturated(count, size))) return nullptr;
  void* block = runtime.memory().heap().allocate_zeroed("shmem_calloc", saturated(count, size));
  runtime.barrier_all("shmem_calloc");
  return block;
}

SYSTOLE_ROUTINE(void*, shmem_align, (size_t alignment, size_t size)) {
  return allocate_aligned("shmem_align", alignment, size);
}
SYSTOLE_ROUTINE(void*, shmemalign, (size_t alignment, size_t size)) {
  return allocate_aligned("shmemalign", alignment, size);
}

SYSTOLE_ROUTINE(void*, shmem_realloc, (void* ptr, size_t size)) {
  return reallocate("shmem_realloc", ptr, size);
}
SYSTOLE_ROUTINE(void*, shrealloc, (void* ptr, size_t size)) {
  return reallocate("shrealloc", ptr, size);
}

SYSTOLE_ROUTINE(void, shmem_free, (void* ptr)) { release("shmem_free", ptr); }
SYSTOLE_ROUTINE(void, shfree, (void* ptr)) { release("shfree", ptr); }
