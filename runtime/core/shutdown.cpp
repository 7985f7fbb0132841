#include "runtime/core/shutdown.hpp"

#include "framework/diag/hang_detector.hpp"
#include "runtime/debug/observer.hpp"

namespace systole {
namespace {

// The lower numbers are the boot module's.
constexpr uint64_t kFirstOwnVote = uint64_t{1} << 32U;
// A large packet's handshake takes a vote for each step, and only the last completes anything.
constexpr int kQuietVotes = 4;

}  // namespace

Vote& Shutdown::vote(uint64_t number, bool yes) {
  return votes_.try_emplace(number, messages_, runtime_.job, number, yes).first->second;
}

bool Shutdown::all_have_met(uint32_t number) { return vote(number, false).advance(); }

bool Shutdown::any_yes(Vote& vote) const {
  Waiter waiter(runtime_.progress, {"shmem_finalize"});
  while (!vote.advance()) waiter.after_poll(runtime_.progress.run());
  return vote.any_yes();
}

void Shutdown::complete_operations() const {
  runtime_.requests.drain();
  runtime_.contexts->quiet_all();
  if (!runtime_.devices.in_use()) return;
  runtime_.devices.drain("shmem_finalize");
  runtime_.requests.drain();  // what the streams' callbacks started
}

void Shutdown::arrive() {
  if (runtime_.progress.all_have_come) return;
  complete_operations();
  if (runtime_.observer) runtime_.observer->leaving();
  // A PE whose packets have callbacks may yet answer the others, and must not count as gone.
  Vote& arrivals = vote(kFirstOwnVote, false);
  runtime_.progress.add([] {
    Shutdown& self = *process.owner->shutdown;
    if (!self.runtime_.progress.all_have_come) self.votes_.at(kFirstOwnVote).advance();
    return 0;
  });
  const WaitScope scope = wait_for_whole_job("shmem_finalize", runtime_.job.n_pes);
  if (runtime_.requests.any_listening()) any_yes(arrivals);
  runtime_.boot->leave();
  any_yes(arrivals);
  runtime_.progress.all_have_come = true;
}

void Shutdown::finish() {
  arrive();
  complete_operations();
  constexpr uint64_t kListeners = kFirstOwnVote + 1;
  if (any_yes(vote(kListeners, runtime_.requests.any_listening()))) run_late_callbacks(kListeners);
  runtime_.dependents.detach_all();
}

// Their packets may be on their way, and they may send more.
void Shutdown::run_late_callbacks(uint64_t number) {
  uint64_t seen = runtime_.requests.callbacks_run();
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
