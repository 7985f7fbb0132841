#include "runtime/core/shutdown.hpp"

#include "framework/coll/describe.hpp"
#include "framework/diag/hang_detector.hpp"

namespace systole {
namespace {

// A large packet's handshake takes a vote for each step, and only the last completes anything.
constexpr int kQuietVotes = 4;

constexpr Awaited kAllPes{
    .function = "shmem_finalize", .awaits = [](void*, int) { return 1; }, .is_in_finalize = true};

}  // namespace

OrAllreduce& Shutdown::vote(uint64_t number, bool yes) {
  return votes_.try_emplace(number, messages_, *modules_.boot(), number, yes).first->second;
}

bool Shutdown::any_yes(OrAllreduce& vote) const {
  Waiter waiter(progress_, kAllPes);
  while (!vote.advance()) waiter.after_poll(progress_.run());
  return vote.any_yes();
}

void Shutdown::settle() const {
  Waiter waiter(progress_, kAllPes);
  for (bool moved = false; (moved = progress_.run()) || !modules_.are_settled();) {
    waiter.after_poll(moved);
  }
}

void Shutdown::complete_operations() const {
  requests_.drain();
  contexts_.quiet_all();
  if (!devices_.in_use()) return;
  devices_.drain("shmem_finalize");
  requests_.drain();  // what the streams' callbacks started
}

void Shutdown::arrive() {
  // A PE whose packets have callbacks may yet answer the others, and must not count as gone.
  OrAllreduce& arrivals = vote(kArrivals, false);
  arriving_ = std::this_thread::get_id();
  const WaitScope scope("shmem_finalize", [&] {
    return describe_job_wait("shmem_finalize", modules_.boot()->n_pes());
  });
  if (requests_.any_listening()) any_yes(arrivals);
  // Nor must one whose data is still on the way.
  settle();
  modules_.boot()->leave();
  any_yes(arrivals);
  arriving_ = std::thread::id();
  progress_.all_have_come = true;
}

void Shutdown::finish() {
  complete_operations();
  constexpr uint64_t kListeners = kArrivals + 1;
  if (any_yes(vote(kListeners, requests_.any_listening()))) run_late_callbacks(kListeners);
}

// Their packets may be on their way, and they may send more.
void Shutdown::run_late_callbacks(uint64_t number) {
  uint64_t seen = requests_.callbacks_run();
  for (int quiet = 0; quiet < kQuietVotes; votes_.erase(number)) {
    complete_operations();
    settle();
    const uint64_t run = requests_.callbacks_run();
    quiet = any_yes(vote(++number, std::exchange(seen, run) != run)) ? 0 : quiet + 1;
  }
}

}  // namespace systole
