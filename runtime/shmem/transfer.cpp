#include "runtime/shmem/transfer.hpp"

#include <cstring>

#include "runtime/debug/observer.hpp"
#include "runtime/debug/strict.hpp"
#include "runtime/shmem/access.hpp"

namespace systole {
namespace {

systole_rma_blocks_t in_bytes(const Strides& strides) {
  const auto size = static_cast<ptrdiff_t>(strides.element_size);
  // With one block the strides may be anything.
  const auto pitch = [&](ptrdiff_t stride) { return strides.blocks > 1 ? stride * size : 0; };
  return {strides.block * strides.element_size, strides.blocks, pitch(strides.dst),
          pitch(strides.sst)};
}

size_t at(size_t block, ptrdiff_t pitch) { return block * static_cast<size_t>(pitch); }

systole_mca_remote_t put_target(const char* function, const Access& access, void* dest,
                                const void* source, size_t bytes) {
  const auto place = check_symmetric(function, "dest", dest, bytes, Use::kWrite, Heaps::kAll);
  check_not_null(function, "source", source);
  return access.at_peer(place);
}

systole_mca_remote_t get_origin(const char* function, const Access& access, void* dest,
                                const void* source, size_t bytes) {
  const auto place = check_symmetric(function, "source", source, bytes, Use::kRead, Heaps::kAll);
  check_not_null(function, "dest", dest);
  return access.at_peer(place);
}

}  // namespace

void copy_from_host(const char* function, void* dest, const void* source, size_t bytes) {
  Devices& devices = running(function).devices();
  if (const int device = devices.locate(dest); device >= 0) {
    devices.copy_and_wait(function, device, dest, source, bytes);
  } else {
    std::memcpy(dest, source, bytes);
  }
}

size_t extent(const char* function, const char* name, ptrdiff_t stride, const Strides& strides) {
  if (stride < 1 || static_cast<size_t>(stride) < strides.block) {
    fail(function, "the stride ", name, " is ", stride, ", and must be at least ", strides.block);
  }
  const size_t to_last = saturated(strides.blocks - 1, static_cast<size_t>(stride));
  return to_last > SIZE_MAX - strides.block
             ? SIZE_MAX
             : saturated(to_last + strides.block, strides.element_size);
}

void checked_put(void* dest, const void* source, size_t bytes, int pe, shmem_ctx_t ctx,
                 const char* function, Blocking blocking) {
  const Access access(function, ctx, pe);
  if (bytes == 0) return;
  const auto target = put_target(function, access, dest, source, bytes);
  const auto& rma = access.rma(function, target, source);
  const auto put = blocking == Blocking::kNo ? put_nbi_of(rma) : rma.put;
  const ObservedAccess observed(access.runtime.observer(), {OneSided::kPut, function, &rma.base,
                                                            access.pe, bytes, source, bytes});
  put(&access.context.view, target, source, bytes);
}

void checked_get(void* dest, const void* source, size_t bytes, int pe, shmem_ctx_t ctx,
                 const char* function, Blocking blocking) {
  const Access access(function, ctx, pe);
  if (bytes == 0) return;
  const auto origin = get_origin(function, access, dest, source, bytes);
  if (origin.segment == Memory::kConstants) {
    copy_from_host(function, dest, source, bytes);
    return;
  }
  const auto& rma = access.rma(function, origin, dest);
  const auto get = blocking == Blocking::kNo ? get_nbi_of(rma) : rma.get;
  const ObservedAccess observed(access.runtime.observer(), {OneSided::kGet, function, &rma.base,
                                                            access.pe, bytes, dest, bytes});
  get(&access.context.view, dest, origin, bytes);
}

void checked_put_signal(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                        size_t bytes, const Signal& signal, int pe) {
  const Access access(function, ctx, pe);
  if (signal.op != SHMEM_SIGNAL_SET && signal.op != SHMEM_SIGNAL_ADD) {
    fail(function, "sig_op is ", signal.op, ", not SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD");
  }
  const systole_rma_signal_t update{
      access.at_peer(check_word(function, "sig_addr", signal.address, 8, Use::kWrite, Heaps::kAll)),
      signal.value, signal.op == SHMEM_SIGNAL_ADD ? 1 : 0};
  const auto target = bytes != 0 ? put_target(function, access, dest, source, bytes) : update.word;
  systole_mca_ctx_t& view = access.context.view;
  const systole_atomic_module_t& atomic = access.atomic(function, update.word);
  const systole_rma_module_t& rma = access.rma(function, target, bytes != 0 ? source : nullptr);
  const ObservedAccess observed(
      access.runtime.observer(),
      {OneSided::kPutSignal, function, &rma.base, access.pe, bytes, source, bytes});
  if (Strict* strict = access.runtime.strict();
      strict != nullptr && !access.runtime.devices().in_use()) [[unlikely]] {
    strict->put_signal(&view, target, source, bytes, update, signal.blocking == Blocking::kYes);
    return;
  }
  if (signal.blocking == Blocking::kNo && rma.put_signal_nbi != nullptr &&
      !is_on_device(update.word) &&
      rma.put_signal_nbi(&view, target, source, bytes, &update) != 0) {
    return;
  }
  // Each peer's rma module may add in its own way, which is safe only if all ways are the CPU's.
  if (rma.put_signal != nullptr && !is_on_device(update.word) &&
      (update.add == 0 || (atomic.base.flags & SYSTOLE_MCA_DIRECT) != 0)) {
    rma.put_signal(&view, target, source, bytes, &update);
    return;
  }
  if (bytes != 0) {
    rma.put(&view, target, source, bytes);
    access.runtime.contexts().ordering().fence(view);
  }
  send_signal(atomic, &view, update);
}

void checked_put_blocks(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                        const Strides& strides, int pe) {
  const Access access(function, ctx, pe);
  if (strides.block == 0 || strides.blocks == 0) return;
  const size_t here = extent(function, "sst", strides.sst, strides);
  const auto target =
      put_target(function, access, dest, source, extent(function, "dst", strides.dst, strides));
  const systole_rma_blocks_t blocks = in_bytes(strides);
  const auto& rma = access.rma(function, target, source);
  const ObservedAccess observed(
      access.runtime.observer(),
      {OneSided::kPut, function, &rma.base, access.pe, blocks.bytes * blocks.count, source, here});
  put_blocks(rma, &access.context.view, target, source, blocks);
}

void checked_get_blocks(const char* function, shmem_ctx_t ctx, void* dest, const void* source,
                        const Strides& strides, int pe) {
  const Access access(function, ctx, pe);
  if (strides.block == 0 || strides.blocks == 0) return;
  const size_t here = extent(function, "dst", strides.dst, strides);
  const auto origin =
      get_origin(function, access, dest, source, extent(function, "sst", strides.sst, strides));
  const systole_rma_blocks_t blocks = in_bytes(strides);
  const auto& rma = access.rma(function, origin, dest);
  if (rma.get_blocks != nullptr && origin.segment != Memory::kConstants) {
    const ObservedAccess observed(
        access.runtime.observer(),
        {OneSided::kGet, function, &rma.base, access.pe, blocks.bytes * blocks.count, dest, here});
    rma.get_blocks(&access.context.view, dest, origin, &blocks);
    return;
  }
  for (size_t i = 0; i < blocks.count; ++i) {
    checked_get(static_cast<char*>(dest) + at(i, blocks.dest_pitch),
                static_cast<const char*>(source) + at(i, blocks.source_pitch), blocks.bytes, pe,
                ctx, function, Blocking::kYes);
  }
}

}  // namespace systole
