#include "framework/diag/departure_watch.hpp"

#include <sys/stat.h>

#include "framework/diag/messages.hpp"

namespace systole {
namespace {

uint64_t wait_of(uint64_t stamp) { return stamp >> 32U; }

const char* how_it_went(const systole_boot_module_t& boot, systole_boot_state_t state) {
  if (state != SYSTOLE_BOOT_EXITED) return "is exiting or has called shmem_finalize";
  // Only oshrun is sure to have ended the job otherwise.
  return boot.activity != nullptr ? "exited with status 0" : "has exited or been killed";
}

}  // namespace

long count_threads() {
  // The folder has a link for each thread, besides its own two.
  struct stat tasks{};
  return stat("/proc/self/task", &tasks) == 0 ? static_cast<long>(tasks.st_nlink) - 2 : -1;
}

DepartureWatch::DepartureWatch(const systole_boot_module_t& boot, bool blocks_process,
                               std::chrono::milliseconds between_looks)
    : boot_(boot),
      between_looks_(between_looks),
      speaks_for_process_(boot.set_idle != nullptr && blocks_process),
      // The microsecond at which a watch began tells it from the PE's others.
      stamp_(static_cast<uint64_t>(Clock::now().time_since_epoch() / std::chrono::microseconds(1))
             << 32U) {}

DepartureWatch::~DepartureWatch() {
  if (speaks_for_process_) boot_.set_idle(0);
}

std::vector<DepartureWatch::Peer> DepartureWatch::look(const Awaited& awaited,
                                                       bool is_served) const {
  std::vector<Peer> peers(static_cast<size_t>(boot_.n_pes()));
  for (size_t pe = 0; pe < peers.size(); ++pe) {
    Peer& peer = peers[pe];
    peer.state = boot_.state(static_cast<int>(pe), &peer.stamp);
    if (is_served && peer.state != SYSTOLE_BOOT_EXITED) peer = {SYSTOLE_BOOT_RUNNING};
    peer.awaited = peer.state != SYSTOLE_BOOT_RUNNING && awaited.awaits != nullptr &&
                   awaited.awaits(awaited.argument, static_cast<int>(pe)) != 0;
  }
  return peers;
}

void DepartureWatch::check(const Awaited& awaited, bool is_settled) {
  if (speaks_for_process_) boot_.set_idle(is_settled ? ++stamp_ : 0);
  if (boot_.state == nullptr || Clock::now() < next_look_) return;
  next_look_ = Clock::now() + between_looks_;

  std::vector<Peer> now = look(awaited, awaited.is_in_finalize || !is_settled);
  bool all_stuck = true;
  size_t departed = now.size();
  for (size_t pe = 0; pe < before_.size(); ++pe) {
    const Peer& was = before_[pe];
    const Peer& is = now[pe];
    if (was.awaited && is.awaited) {
      fail(awaited.function, "PE ", pe, " ", how_it_went(boot_, is.state),
           " while this PE waits for it");
    }
    if (was.state != SYSTOLE_BOOT_RUNNING && is.state != SYSTOLE_BOOT_RUNNING) {
      departed = std::min(departed, pe);
    } else if (was.stamp == 0 || wait_of(was.stamp) != wait_of(is.stamp) ||
               is.stamp < was.stamp + 2) {
      // Only two more polls prove that one began after the first look, and failed.
      all_stuck = false;
    }
  }
  if (all_stuck && departed < now.size()) {
    fail(awaited.function, "PE ", departed, " ", how_it_went(boot_, now[departed].state),
         ", and all the PEs that remain are waiting, so this wait can never end");
  }
  before_ = std::move(now);
}

}  // namespace systole
