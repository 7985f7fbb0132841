#include "access.hpp"

namespace mpi {

bool Access::all_agree(int64_t method) const {
  const Session& session = *messages.engine().session;
  int64_t first = method;
  check(PMPI_Bcast(&first, 1, MPI_INT64_T, 0, session.comm), "compare parameters");
  return holds_for_all(session.comm, first == method);
}

// Windows that need the target's help are slower than gathered messages, and are better only where
// there is no thread: the program's own calls of MPI then give that help. Returns why there are
// none.
std::string Access::open_windows(bool only_if_better) {
  if (!trial_) trial_ = std::make_unique<Trial>(Trial::run(messages.engine()));
  std::string reason = trial_->obstacle;
  if (only_if_better && all_have_threads_ && !trial_->puts_are_unaided)
    return "messages are better";
  if (reason.empty() && !windows) windows = Windows::open(*messages.engine().session, reason);
  return reason;
}

const char* Access::choose_for_puts(int64_t method) {
  if (!all_agree(method)) return "rma_mpi_method must be the same on all PEs";
  if (method == kMessages) return nullptr;
  const std::string reason = open_windows(method == kAuto);
  if (!windows)
    return method == kAuto ? nullptr : lasting("rma_mpi_method is windows, but " + reason);
  puts_use_windows = true;
  if (!trial_->puts_are_unaided) messages.engine().stay_awake();
  return nullptr;
}

// Where PEs share memory, messages let them keep the CPU's atomics among themselves.
bool Access::prefers_windows_for_atomics() const {
  return windows_carry_all_puts && trial_ && trial_->atomics_obstacle == nullptr &&
         (trial_->atomics_are_unaided || !all_have_threads_);
}

const char* Access::choose_for_atomics(int64_t method) {
  if (!all_agree(method)) return "atomic_mpi_method must be the same on all PEs";
  if (method == kMessages) return nullptr;
  std::string reason = open_windows(false);
  if (trial_->atomics_obstacle != nullptr) reason = trial_->atomics_obstacle;
  if (!reason.empty()) return lasting("atomic_mpi_method is windows, but " + reason);
  atomics_use_windows = true;
  if (!trial_->atomics_are_unaided) messages.engine().stay_awake();
  return nullptr;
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

int Access::settled() {
  // MPI cannot be asked about a window without waiting.
  if (const auto& windows = Shared<Access>::peek()->windows) windows->quiet(-1);
  return Shared<Wire>::peek()->settle() ? 1 : 0;
}

void Access::quiet(int pe) {
  if (windows) windows->quiet(pe);
  messages.quiet([&](int other) { return pe < 0 || other == pe; });
  // Keeps later loads behind stores to this PE's own memory.
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace mpi
