// atomic/mpi: all atomics of the job are MPI's, on windows, or all are the CPU's, at the target.
#include <systole/mca/atomic.h>

#include "access.hpp"

namespace mpi {
namespace {

Shared<Access>* share = nullptr;

Access& access() { return **share; }

int64_t method() {
  if (settings().atomic_method != kAuto) return settings().atomic_method;
  const Access* existing = Shared<Access>::peek();
  return existing != nullptr && existing->prefers_windows_for_atomics() ? kWindows : kMessages;
}

template <Amo::Operation kOperation>
uint64_t fetching(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t word, uint64_t value,
                  size_t size) {
  return access().fetch(word, {kOperation, size, value});
}

template <Amo::Operation kOperation>
void plain(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t word, uint64_t value, size_t size) {
  access().update(word, {kOperation, size, value});
}

const char* enable() {
  const int64_t chosen = method();
  share = new Shared<Access>;
  const auto* table = static_cast<const systole_atomic_module_t*>(services->table("atomic", 0));
  access().atomics_use_messages = chosen == kMessages && table->base.enable == enable;
  return access().choose_for_atomics(chosen);
}

constexpr systole_atomic_module_t module_with(uint64_t flags) {
  return {.base = {.version = SYSTOLE_ATOMIC_VERSION,
                   .flags = flags,
                   .enable = enable,
                   .progress = Engine::progress<share>},
          .ordering = {.fence = [](systole_mca_ctx_t*) { access().fence(); },
                       .quiet = [](systole_mca_ctx_t*, int pe) { access().quiet(pe); }},
          .fetch = [](systole_mca_ctx_t*, systole_mca_remote_t word,
                      size_t size) { return access().fetch(word, {Amo::kFetch, size}); },
          .cswap =
              [](systole_mca_ctx_t*, systole_mca_remote_t word, uint64_t expected, uint64_t value,
                 size_t size) {
                return access().fetch(word, {Amo::kCompareSwap, size, value, expected});
              },
          .swap = fetching<Amo::kSwap>,
          .fadd = fetching<Amo::kAdd>,
          .fetch_and = fetching<Amo::kAnd>,
          .fetch_or = fetching<Amo::kOr>,
          .fetch_xor = fetching<Amo::kXor>,
          .set = plain<Amo::kSwap>,
          .add = plain<Amo::kAdd>,
          .bit_and = plain<Amo::kAnd>,
          .bit_or = plain<Amo::kOr>,
          .bit_xor = plain<Amo::kXor>};
}

constexpr auto kIndirect = module_with(SYSTOLE_MCA_COMPLETE);
constexpr auto kDirect = module_with(SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_DIRECT);

// Without the thread, a loop of inlined atomics would never let a peer's update in.
const systole_mca_module_t* query(int* priority, const char** reason) {
  return method() == kMessages && Engine::expects_thread() ? offer<kDirect>(priority, reason)
                                                           : offer<kIndirect>(priority, reason);
}

}  // namespace

MPI_COMPONENT(atomic) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                         .init = keep_services,
                         .query = query,
                         .finalize = [] { delete std::exchange(share, nullptr); },
                         .settled = Access::settled};

}  // namespace mpi
