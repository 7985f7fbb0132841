#include "runtime/core/farewell.hpp"

#include "framework/base/inquiry.hpp"
#include "runtime/debug/observer.hpp"

namespace systole {
namespace {

// The lower numbers are the boot module's.
constexpr uint64_t kFirstOwnVote = uint64_t{1} << 32U;
// A large packet's handshake takes a vote for each step, and only the last completes anything.
constexpr int kQuietVotes = 4;

}  // namespace

Vote& Farewell::vote(uint64_t number, bool yes) {
  return votes_.try_emplace(number, letters_, runtime_.job, number, yes).first->second;
}

bool Farewell::all_have_met(uint32_t number) { return vote(number, false).advance(); }

bool Farewell::any_yes(Vote& vote) const {
  Waiter waiter(runtime_.progress, {"shmem_finalize"});
  while (!vote.advance()) waiter.after_poll(runtime_.progress.run());
  return vote.any_yes();
}

void Farewell::complete_operations() const {
  runtime_.requests.drain();
  runtime_.contexts->quiet_all();
  if (!runtime_.devices.in_use()) return;
  runtime_.devices.drain("shmem_finalize");
  runtime_.requests.drain();  // what the streams' callbacks started
}

void Farewell::meet() {
  complete_operations();
  // A PE whose packets have callbacks may yet answer the others, and must not count as gone.
  const bool listens = runtime_.requests.any_listening();
  if (!listens) runtime_.dependents.detach_all();
  if (runtime_.observer) runtime_.observer->leaving();
  Vote& listeners = vote(kFirstOwnVote, listens);
  runtime_.progress.add([] {
    process.owner->farewell->votes_.at(kFirstOwnVote).advance();
    return 0;
  });
  {
    const Vigil vigil = vigil_for_all("shmem_finalize", runtime_.job.n_pes);
    if (listens) any_yes(listeners);
    runtime_.boot->leave();
  }
  runtime_.progress.all_have_come = true;
  if (any_yes(listeners)) run_late_callbacks();
  runtime_.dependents.detach_all();
}

// Their packets may be on their way, and they may send more.
void Farewell::run_late_callbacks() {
  uint64_t seen = runtime_.requests.callbacks_run();
  uint64_t number = kFirstOwnVote;
  for (int quiet = 0; quiet < kQuietVotes; votes_.erase(number)) {
    complete_operations();
    Waiter waiter(runtime_.progress, {"shmem_finalize"});
    for (bool moved = false; (moved = runtime_.progress.run()) || !runtime_.is_settled();) {
      waiter.after_poll(moved);
    }
    const uint64_t run = runtime_.requests.callbacks_run();
    quiet = any_yes(vote(++number, std::exchange(seen, run) != run)) ? 0 : quiet + 1;
  }
}

}  // namespace systole
