// The network engine's adapter for MPI. Puts, gets and atomics go on windows, or as messages.
#include "worker.hpp"

namespace mpi {
namespace {

class Adapter final : public engine::Adapter {
 public:
  void start() override {
    wire_ = std::make_unique<Wire>();
    all_have_threads_ =
        holds_for_all(wire_->comm, traits().allows_thread && traits().thread_serves);
  }

  engine::Traits traits() const override {
    const int64_t interval = settings().progress_interval;
    return {.zero_copy = kLargestInline + 1,
            .eager_limit = static_cast<size_t>(settings().eager_limit),
            .window = static_cast<size_t>(settings().window),
            .registers_buffers = services->job->fabric != nullptr,
            .largest_native = kPiece,
            .flush_blocks = true,
            .has_native_updates = false,
            .allows_thread = Session::will_allow_threads(),
            .thread_serves = interval != 0,
            .delay = interval != 0 ? std::chrono::microseconds(interval) : 1ms};
  }

  std::unique_ptr<engine::Worker> make_worker(engine::Inbox& inbox,
                                              engine::Purpose purpose) override {
    return std::make_unique<Worker>(*wire_, inbox, purpose == engine::Purpose::kFirst ? 0 : 2);
  }

  bool enable_rma() override {
    const int64_t method = settings().rma_method;
    agree(method, "rma_mpi_method");
    if (method == kMessages) return false;
    Windows& windows = try_windows();
    // Windows that need the target's help are slower than gathered messages, and are better only
    // where there is no thread: the program's own calls of MPI then give that help.
    if (method == kAuto && all_have_threads_ && !windows.are_unaided) return false;
    if (!windows.open()) {
      if (method == kAuto) return false;
      fatal("rma_mpi_method is windows, but ", windows.obstacle);
    }
    wire_->windows_need_polls = !windows.are_unaided;
    // For the same reason atomics then take them too, unless PEs can keep the CPU's among them.
    bool shares_memory = false;
    for (int pe = 0; pe < services->job->n_pes; ++pe)
      shares_memory |= pe != services->job->pe && engine::is_mapped(pe);
    prefers_windows_ = holds_for_all(wire_->comm, !shares_memory) && !all_have_threads_ &&
                       windows.atomics_obstacle == nullptr;
    return true;
  }

  bool wants_native_atomics() const override {
    return settings().atomic_method == kAuto ? prefers_windows_
                                             : settings().atomic_method == kWindows;
  }

  void enable_atomics() override {
    agree(wants_native_atomics() ? kWindows : kMessages, "atomic_mpi_method");
    if (!wants_native_atomics()) return;
    Windows& windows = try_windows();
    if (windows.atomics_obstacle != nullptr) windows.obstacle = windows.atomics_obstacle;
    if (!windows.open()) fatal("atomic_mpi_method is windows, but ", windows.obstacle);
    wire_->windows_need_polls = !windows.are_unaided;
  }

 private:
  Windows& try_windows() {
    if (!wire_->windows) wire_->windows = std::make_unique<Windows>(*wire_->session);
    return *wire_->windows;
  }

  void agree(int64_t method, const char* name) {
    int64_t first = method;
    check(PMPI_Bcast(&first, 1, MPI_INT64_T, 0, wire_->comm), "compare parameters");
    if (!holds_for_all(wire_->comm, first == method)) fatal(name, " must be the same on all PEs");
  }

  std::unique_ptr<Wire> wire_;
  bool all_have_threads_ = false;
  bool prefers_windows_ = false;
};

}  // namespace

MPI_COMPONENT(rma) = engine::component(engine::Framework::kRma);
MPI_COMPONENT(atomic) = engine::component(engine::Framework::kAtomic);
MPI_COMPONENT(channel) = engine::component(engine::Framework::kChannel);

}  // namespace mpi

std::unique_ptr<systole::engine::Adapter> systole::engine::open_adapter() {
  if (const char* reason = mpi::Session::obstacle()) throw support::Error(reason);
  return std::make_unique<mpi::Adapter>();
}
