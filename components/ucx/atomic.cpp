// atomic/ucx: every atomic of the job is executed by the target's CPU, or every one by UCX.
#include <systole/mca/atomic.h>

#include "directory.hpp"
#include "module.hpp"
#include "native.hpp"

namespace ucx {
namespace {

constexpr const char* kPathKey = "ucx.atomic_path";

Member& member = *new Member;

uint64_t operate(systole_mca_ctx_t* ctx, Amo amo, systole_mca_remote_t word, size_t size,
                 uint64_t value, uint64_t expected, bool fetching) {
  if (word.pe == my_pe() && !network->native_atomics) {
    const char* own =
        network->memory.readable(word.pe, static_cast<size_t>(word.segment), word.offset, size);
    return apply(amo, const_cast<char*>(own), size, value, expected);
  }
  Port& port = port_of(ctx);
  const std::scoped_lock guard(port);
  if (network->native_atomics) {
    return native::atomic(port, amo, word, size, value, expected, fetching);
  }

  Link& link = port.link_for_access(word.pe);
  uint64_t old = 0;
  const AtomicRequest request{value, expected, reinterpret_cast<uint64_t>(&old)};
  link.append({.op = Op::kAtomic,
               .amo = amo,
               .word_size = static_cast<uint8_t>(size),
               .segment = static_cast<uint8_t>(word.segment),
               .place = word.offset},
              &request, fetching ? sizeof request : sizeof request.value);
  link.owe_message();
  if (fetching) {
    port.complete(link, "a fetching atomic");
  } else {
    port.started(link, sizeof(Record) + sizeof request.value);
  }
  return old;
}

uint64_t fetch(systole_mca_ctx_t* ctx, systole_mca_remote_t word, size_t size) {
  return operate(ctx, Amo::kFetch, word, size, 0, 0, true);
}

uint64_t cswap(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t expected, uint64_t value,
               size_t size) {
  return operate(ctx, Amo::kCompareSwap, word, size, value, expected, true);
}

template <Amo kAmo>
uint64_t fetching(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value, size_t size) {
  return operate(ctx, kAmo, word, size, value, 0, true);
}

template <Amo kAmo>
void plain(systole_mca_ctx_t* ctx, systole_mca_remote_t word, uint64_t value, size_t size) {
  operate(ctx, kAmo, word, size, value, 0, false);
}

int progress() { return member.progress(); }
const char* enable();

constexpr systole_atomic_module_t module_with(uint64_t flags) {
  return {.base = {.version = SYSTOLE_ATOMIC_VERSION,
                   .flags = SYSTOLE_MCA_COMPLETE | flags,
                   .enable = guarded<enable>,
                   .progress = guarded<progress>},
          .ordering = kOrdering,
          .fetch = guarded<fetch>,
          .cswap = guarded<cswap>,
          .swap = guarded<fetching<Amo::kSwap>>,
          .fadd = guarded<fetching<Amo::kAdd>>,
          .fetch_and = guarded<fetching<Amo::kAnd>>,
          .fetch_or = guarded<fetching<Amo::kOr>>,
          .fetch_xor = guarded<fetching<Amo::kXor>>,
          .set = guarded<plain<Amo::kSwap>>,
          .add = guarded<plain<Amo::kAdd>>,
          .bit_and = guarded<plain<Amo::kAnd>>,
          .bit_or = guarded<plain<Amo::kOr>>,
          .bit_xor = guarded<plain<Amo::kXor>>};
}

// A device's atomics need not be atomic with the CPU's, so then even a PE's own go through UCX.
constexpr systole_atomic_module_t kByUcx = module_with(0);
constexpr systole_atomic_module_t kByCpu = module_with(SYSTOLE_MCA_DIRECT);

const systole_atomic_module_t& chosen() {
  return member.is_native(settings().atomic_path) ? kByUcx : kByCpu;
}

const char* enable() {
  member.join();
  network->atomic = &chosen().base;
  network->native_atomics = &chosen() == &kByUcx;

  // If any two PEs differ, some PE differs from the next.
  const std::string path = network->native_atomics ? "native" : "messages";
  publish(kPathKey, path);
  boot().fence();
  const int next = (my_pe() + 1) % services->job->n_pes;
  if (const std::string theirs = look_up(next, kPathKey); theirs != path) {
    fatal("atomics take the path '", path, "' on this PE and '", theirs, "' on PE ", next,
          "; give all PEs the same atomic_ucx_path");
  }
  return nullptr;
}

const systole_mca_module_t* query(int* /*priority*/, const char** reason) {
  return member.offer(reason) ? &chosen().base : nullptr;
}

void finalize() { member.finalize(); }

}  // namespace

UCX_COMPONENT(atomic) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .init = [](const systole_mca_services_t* given, int slot) { return member.init(given, slot); },
    .query = guarded<query>,
    .finalize = guarded<finalize>,
    .settled = guarded<settled>};

}  // namespace ucx
