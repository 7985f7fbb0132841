// rma/ucx: puts and gets as gathered messages, or as UCX's own operations.
#include <systole/mca/atomic.h>

#include <utility>

#include <systole/mca/support/blocks.hpp>
#include "module.hpp"
#include "native.hpp"

namespace ucx {
namespace {

Member& member = *new Member;

// What a body holds while it waits: an operation, a request and the peer's descriptor.
constexpr size_t kBodyCost = 8192;

bool is_large(size_t bytes) { return bytes >= static_cast<size_t>(settings().zero_copy); }

Record record_for(Op op, systole_mca_remote_t place) {
  return {.op = op, .segment = static_cast<uint8_t>(place.segment), .place = place.offset};
}

char* own(systole_mca_remote_t place, size_t bytes) {
  return const_cast<char*>(
      network->memory.readable(place.pe, static_cast<size_t>(place.segment), place.offset, bytes));
}

// Sets *done, if given, once the source may be reused. Returns the cost.
size_t send_put(Link& link, systole_mca_remote_t dest, const void* source, size_t bytes,
                bool* done) {
  link.owe_message();
  if (!is_large(bytes)) {
    link.append_data(record_for(Op::kPut, dest), static_cast<const char*>(source), bytes);
    if (done != nullptr) *done = true;
    return sizeof(Record) + bytes;
  }
  link.send_body({.segment = static_cast<uint16_t>(dest.segment),
                  .body = Body::kPut,
                  .fenced = std::exchange(link.fenced, false),
                  .place = dest.offset},
                 source, bytes, new Sending(done));
  return kBodyCost;
}

template <bool kWait>
void put(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes) {
  if (dest.pe == my_pe()) return store(own(dest, bytes), source, bytes);
  Port& port = port_of(ctx);
  const std::scoped_lock guard(port);
  if (network->native_rma) return native::put(port, dest, source, bytes, kWait);

  Link& link = port.link_for_access(dest.pe);
  bool done = !kWait;
  port.started(link, send_put(link, dest, source, bytes, kWait ? &done : nullptr));
  port.wait("shmem_put", [&] { return done; });
}

template <bool kWait>
void get(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source, size_t bytes) {
  if (source.pe == my_pe()) {
    std::memmove(dest, own(source, bytes), bytes);
    return;
  }
  Port& port = port_of(ctx);
  const std::scoped_lock guard(port);
  if (network->native_rma) return native::get(port, dest, source, bytes, kWait);

  Link& link = port.link_for_access(source.pe);
  const GetRequest request{reinterpret_cast<uint64_t>(dest), bytes};
  link.append(record_for(Op::kGet, source), &request, sizeof request);
  link.owe_message();
  if (kWait) return port.complete(link, "shmem_get");
  port.started(link, is_large(bytes) ? kBodyCost : sizeof(Record) + sizeof request + bytes);
}

void get_blocks(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                const systole_rma_blocks_t* blocks) {
  get_each_block<get<false>>(ctx, dest, source, blocks);
  quiet(ctx, source.pe);
}

// Data and signal leave at once, and if the data is small in one message.
void send_with_signal(Port& port, systole_mca_remote_t dest, const void* source, size_t bytes,
                      const systole_rma_signal_t& signal) {
  const std::scoped_lock guard(port);
  Link& link = port.link_for_access(dest.pe);
  bool done = false;
  const size_t cost = send_put(link, dest, source, bytes, &done);
  Record record = record_for(Op::kAtomic, signal.word);
  record.amo = signal.add != 0 ? Amo::kAdd : Amo::kSwap;
  record.word_size = sizeof signal.value;
  link.append(record, &signal.value, sizeof signal.value);
  link.send_gathered();
  port.pace(link, cost + sizeof record + sizeof signal.value);
  port.wait("shmem_put_signal", [&] { return done; });
}

void put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes,
                const systole_rma_signal_t* signal) {
  const auto& atomics = *static_cast<const systole_atomic_module_t*>(services->table("atomic", 0));
  const bool by_cpu = (atomics.base.flags & SYSTOLE_MCA_DIRECT) != 0;
  if (by_cpu && !network->native_rma && dest.pe != my_pe()) {
    return send_with_signal(port_of(ctx), dest, source, bytes, *signal);
  }
  if (bytes != 0) {
    put<true>(ctx, dest, source, bytes);
    fence(ctx);
  }
  if (const auto plain = signal->add != 0 ? atomics.add : atomics.set) {
    plain(ctx, signal->word, signal->value, sizeof signal->value);
  } else {
    (signal->add != 0 ? atomics.fadd : atomics.swap)(ctx, signal->word, signal->value,
                                                     sizeof signal->value);
  }
  if (Port& port = port_of(ctx); port.has_work()) port.poll();
}

int progress() { return member.progress(); }
const char* enable();

constexpr systole_rma_module_t kModule = {
    .base = {.version = SYSTOLE_RMA_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE,
             .enable = guarded<enable>,
             .progress = guarded<progress>},
    .ordering = kOrdering,
    .put = guarded<put<true>>,
    .get = guarded<get<true>>,
    // Not left to a lower module, whose stores would overtake what is gathered here.
    .map = [](int, int) -> void* { return nullptr; },
    .put_nbi = guarded<put<false>>,
    .get_nbi = guarded<get<false>>,
    .put_blocks = guarded<put_each_block<put<true>>>,
    .get_blocks = guarded<get_blocks>,
    .put_signal = guarded<put_signal>};

const char* enable() {
  member.join();
  network->rma = &kModule.base;
  network->native_rma = member.is_native(settings().rma_path);
  return nullptr;
}

const systole_mca_module_t* query(int* /*priority*/, const char** reason) {
  return member.offer(reason) ? &kModule.base : nullptr;
}

void finalize() { member.finalize(); }

}  // namespace

UCX_COMPONENT(rma) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .init = [](const systole_mca_services_t* given, int slot) { return member.init(given, slot); },
    .query = guarded<query>,
    .finalize = guarded<finalize>,
    .settled = guarded<settled>};

}  // namespace ucx
