#include "ticker.hpp"

#include <atomic>
#include <system_error>
#include <systole/mca/support/thread.hpp>

#include "common.hpp"

namespace mpi {
namespace {

// Sequentially consistent: either a ticker sees `halted`, or halt_all sees it in `ticking`.
std::atomic<bool> halted = false;
std::atomic<int> ticking = 0;

}  // namespace

Ticker::Ticker(Tick tick) {
  try {
    thread_ = start_helper("systole-mpi", [this, tick = std::move(tick)] { run(tick); });
  } catch (const std::system_error& error) {
    fatal("cannot start a thread of the mpi component: ", error.what());
  }
}

Ticker::~Ticker() {
  {
    const std::scoped_lock guard(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Ticker::run(const Tick& tick) {
  for (;;) {
    std::chrono::microseconds nap = 1h;
    unless_halted([&] { nap = tick(); });
    // Without its descriptors, Open MPI keeps the program's thread for ever.
    if (nap >= 10ms) services->check_descriptors();
    std::unique_lock lock(mutex_);
    if (wake_.wait_for(lock, nap, [&] { return stopping_; })) return;
  }
}

void Ticker::unless_halted(const std::function<void()>& step) {
  ++ticking;
  if (!halted) step();
  --ticking;
}

void Ticker::halt_all() {
  halted = true;
  // Not for ever: a tick that found an error waits for this thread to end the process.
  for (const Backoff backoff; ticking != 0 && backoff.waited() < 1s;) backoff.pause();
}

}  // namespace mpi
