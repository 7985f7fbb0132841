// Work that signals and waits on a device, and the guard through which it reports mistakes.
#include <systole/mca/support/signalling.hpp>

#include "framework/device/state.hpp"

namespace systole {
namespace {

namespace signalling = support::signalling;

const char* sign_of(uint64_t cmp) {
  switch (cmp) {
    case SHMEM_CMP_EQ: return "==";
    case SHMEM_CMP_NE: return "!=";
    case SHMEM_CMP_GT: return ">";
    case SHMEM_CMP_GE: return ">=";
    case SHMEM_CMP_LT: return "<";
    default: return "<=";
  }
}

std::string describe_fault(const systole_guard_t* guard) {
  const auto [first, second, third] = guard->details;
  const auto signed_first = static_cast<int64_t>(first);
  const std::string waited = cat("a stream or kernel has waited ", guard->patience / 1'000'000'000,
                                 " s (base_device_wait_limit) ");
  switch (guard->fault) {
    case signalling::kWaitExpired:
      return cat(waited, "for a signal ", sign_of(first), " ", second, "; it is ", third);
    case signalling::kBarrierExpired: return cat(waited, "in a barrier for member ", first);
    case signalling::kBadRank:
      return cat("a kernel names member ", signed_first, " of a window of ",
                 counted(second, "member"));
    case signalling::kOutside:
      return cat("a kernel names ", second, " bytes at offset ", signed_first, " of a window of ",
                 third);
    case signalling::kMisaligned:
      return cat("a kernel names offset ", first, " of a window, which is not aligned to ", second);
    case signalling::kBadConstant:
      return cat("a kernel passes ", signed_first, " for a SHMEM_CMP_ or SHMEM_SIGNAL_ constant");
    default:
      return "a kernel uses an atomic or SHMEM_SIGNAL_ADD, but the window's devices have no "
             "atomics "
             "between them; ask has_atomics()";
  }
}

bool has_fault(const systole_guard_t* guard) {
  return guard != nullptr && signalling::acquire(&guard->fault) != signalling::kNoFault;
}

std::atomic<bool> fault_is_told = false;

void report(const systole_guard_t* guard) {
  fault_is_told = true;
  fatal(describe_fault(guard));
}

}  // namespace

systole_guard_t* Devices::guard(const char* function, std::chrono::seconds patience) {
  State& it = state();
  std::call_once(it.guard_made, [&] {
    it.guard =
        new (allocate(function, SYSTOLE_DEVICE_PINNED, sizeof(systole_guard_t))) systole_guard_t{
            .patience = static_cast<uint64_t>(std::chrono::nanoseconds(patience).count()),
            .report = report};
  });
  return it.guard;
}

void Devices::check_guard() const {
  if (in_use() && has_fault(state_->guard)) report(state_->guard);
}

void Devices::stop_kernels() const {
  systole_guard_t* guard = in_use() ? state_->guard.load() : nullptr;
  // The program may be ending on the error that the fault has caused in CUDA.
  if (has_fault(guard) && !fault_is_told.exchange(true)) say(describe_fault(guard));
  if (guard != nullptr) signalling::release(&guard->stop, 1U);
}

void Devices::synchronize(const char* function, systole_stream_t stream,
                          const systole_device_sync_t& sync) {
  if (module().synchronize == nullptr)
    fail(function, "the component ", component(), " has no signals");
  const Span span(*this, stream, sync.op < SYSTOLE_DEVICE_WAIT ? "signal" : "wait");
  module().synchronize(handle_of(function, stream), &sync);
}

void Devices::convert_for_kernels(const char* function, int device, std::span<void*> addresses) {
  if (module().access == nullptr) return;
  const struct Work {
    void* (*access)(const void*);
    std::span<void*> addresses;
  } work{module().access, addresses};
  const auto convert = [](void* copy) {
    const Work& it = *static_cast<Work*>(copy);
    for (void*& address : it.addresses) address = it.access(address);
  };
  systole_stream_t stream = create_stream(function, device, function);
  launch(function, stream, convert, &work, sizeof work);
  wait(function, stream);
  destroy(function, stream);
}

}  // namespace systole
