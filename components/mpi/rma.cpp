// rma/mpi: puts and gets on windows, or as messages.
#include <systole/mca/copy.h>

#include <cstring>

#include <systole/mca/support/blocks.hpp>
#include "access.hpp"

namespace mpi {
namespace {

Shared<Access>* share = nullptr;

Access& access() { return **share; }

bool takes_window(systole_mca_remote_t place) {
  return access().puts_use_windows && access().windows->covers(place);
}

template <bool kBlocking>
void put(systole_mca_ctx_t* /*ctx*/, systole_mca_remote_t dest, const void* source, size_t bytes) {
  if (access().is_self(dest.pe)) {
    systole_mca_copy(local_address(dest), source, bytes);
  } else if (takes_window(dest)) {
    access().windows->put(dest, source, bytes, kBlocking);
  } else {
    access().messages.put(dest, source, bytes, kBlocking);
  }
}

template <bool kBlocking>
void get(systole_mca_ctx_t* /*ctx*/, void* dest, systole_mca_remote_t source, size_t bytes) {
  if (access().is_self(source.pe)) {
    access().serve_peers();
    std::memmove(dest, local_address(source), bytes);
  } else if (takes_window(source)) {
    access().serve_peers();
    access().windows->get(dest, source, bytes, kBlocking);
  } else {
    access().messages.get(dest, source, bytes, kBlocking);
  }
}

// Having it keeps a module below from mapping peers, and so from getting past the fence.
void* map(int pe, int segment) {
  return access().is_self(pe) ? services->segment(segment)->base : nullptr;
}

// One round trip, where the runtime's own loop would make one for each block.
void get_blocks(systole_mca_ctx_t* ctx, void* dest, systole_mca_remote_t source,
                const systole_rma_blocks_t* blocks) {
  get_each_block<get<false>>(ctx, dest, source, blocks);
  access().quiet(source.pe);
}

// Waits only for this peer, where the runtime's own fence would wait for all.
void put_signal(systole_mca_ctx_t* ctx, systole_mca_remote_t dest, const void* source, size_t bytes,
                const systole_rma_signal_t* signal) {
  if (bytes != 0) {
    put<true>(ctx, dest, source, bytes);
    // The signal follows the data in one stream only if both are messages.
    const bool is_mapped = !access().is_self(dest.pe) && access().mapped(signal->word) != nullptr;
    if (access().windows || is_mapped) access().quiet(dest.pe);
  }
  access().update(signal->word, {signal->add != 0 ? Amo::kAdd : Amo::kSwap, 8, signal->value});
}

const char* enable() {
  share = new Shared<Access>;
  Access& state = access();
  if (const char* problem = state.choose_for_puts(settings().rma_method)) return problem;
  bool serves_all = true;
  for (int pe = 0; pe < services->job->n_pes; ++pe) {
    const auto* table = static_cast<const systole_rma_module_t*>(services->table("rma", pe));
    const bool serves = table->base.enable == enable;
    state.puts_use_messages.push_back(serves && !state.puts_use_windows);
    serves_all = serves_all && (serves || state.is_self(pe));
  }
  state.windows_carry_all_puts =
      holds_for_all(state.messages.engine().session->comm, serves_all && state.puts_use_windows);
  return nullptr;
}

constexpr systole_rma_module_t kModule = {
    .base = {.version = SYSTOLE_RMA_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE,
             .enable = enable,
             .progress = Engine::progress<share>},
    .ordering = {.fence = [](systole_mca_ctx_t*) { access().fence(); },
                 .quiet = [](systole_mca_ctx_t*, int pe) { access().quiet(pe); }},
    .put = put<true>,
    .get = get<true>,
    .map = map,
    .put_nbi = put<false>,
    .get_nbi = get<false>,
    .put_blocks = put_each_block<put<true>>,
    .get_blocks = get_blocks,
    .put_signal = put_signal};

}  // namespace

MPI_COMPONENT(rma) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                      .init = keep_services,
                      .query = offer<kModule>,
                      .finalize = [] { delete std::exchange(share, nullptr); },
                      .settled = Access::settled};

}  // namespace mpi
