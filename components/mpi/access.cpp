#include "access.hpp"

namespace mpi {

const char* Access::choose(int64_t method, const char* parameter) {
  const Session& session = *messages.engine().session;
  int64_t first = method;
  check(PMPI_Bcast(&first, 1, MPI_INT64_T, 0, session.comm), "compare parameters");
  if (!holds_for_all(session.comm, first == method)) {
    return lasting(text(parameter, " must be the same on all PEs"));
  }
  if (method == kMessages || windows) return nullptr;
  std::string reason;
  windows = Windows::open(session, reason);
  if (windows || method == kAuto) return nullptr;
  return lasting(text(parameter, " is windows, but ", reason));
}

void* Access::mapped(systole_mca_remote_t word) const {
  if (is_self(word.pe)) return local_address(word);
  const auto map = static_cast<const systole_rma_module_t*>(services->table("rma", word.pe))->map;
  char* base = map != nullptr ? static_cast<char*>(map(word.pe, word.segment)) : nullptr;
  return base != nullptr ? base + word.offset : nullptr;
}

void Access::update(systole_mca_remote_t word, const Amo& amo) {
  if (atomics_use_windows) {
    windows->update(word, amo);
  } else if (void* address = mapped(word)) {
    amo.apply(address);
  } else {
    messages.update(word, amo);
  }
}

uint64_t Access::fetch(systole_mca_remote_t word, const Amo& amo) {
  if (atomics_use_windows && windows->covers(word)) {
    serve_peers();
    return windows->fetch(word, amo);
  }
  void* address = mapped(word);
  if (address == nullptr) return messages.fetch(word, amo);
  serve_peers();
  return amo.apply(address);
}

void Access::fence() {
  // Release: for stores to this PE's own memory.
  std::atomic_thread_fence(std::memory_order_release);
  // MPI orders no puts on a window.
  if (windows) windows->quiet(-1);
  // Records stay in order, but an update that takes another way could overtake them.
  messages.quiet([&](int pe) {
    return !atomics_use_messages || puts_use_messages.empty() ||
           !puts_use_messages[static_cast<size_t>(pe)];
  });
}

void Access::quiet(int pe) {
  if (windows) windows->quiet(pe);
  messages.quiet([&](int other) { return pe < 0 || other == pe; });
  // Keeps later loads behind stores to this PE's own memory.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace mpi
