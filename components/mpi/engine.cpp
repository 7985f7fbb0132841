#include "engine.hpp"

namespace mpi {
namespace {

// Requests come in runs, so after one the thread looks again soon.
constexpr auto kShortestNap = 20us;
constexpr auto kNapInStream = 100us;
// The thread lets go of the lock after this many rounds, however much is coming in.
constexpr int kRoundsInTick = 16;
// The runtime spins for a number of polls that suits shared memory. Through MPI they can take a
// millisecond, which the peer may need on the same core.
constexpr unsigned kPollsBeforeYield = 64;

}  // namespace

Engine::Engine() {
  if (expects_thread()) ticker_.emplace([this] { return tick(); });
}

bool Engine::expects_thread() {
  int level = MPI_THREAD_MULTIPLE;
  if (lifetime::is_running()) PMPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE && settings().progress_interval != 0;
}

void Engine::add(Task& task) {
  const std::scoped_lock guard(lock);
  tasks_.push_back(&task);
}

void Engine::remove(Task& task) {
  const std::scoped_lock guard(lock);
  std::erase(tasks_, &task);
}

bool Engine::advance() {
  const std::unique_lock guard(lock, std::try_to_lock);
  if (!guard) return false;
  is_streaming_.store(false, std::memory_order_relaxed);
  bool moved = false;
  for (Task* task : tasks_) moved |= task->advance();
  return moved;
}

bool Engine::poll() {
  // Relaxed: both are only hints.
  polled_.store(true, std::memory_order_relaxed);
  const bool moved = advance();
  const unsigned idle = moved ? 0 : idle_polls_.load(std::memory_order_relaxed) + 1;
  idle_polls_.store(idle, std::memory_order_relaxed);
  if (stays_awake_ || is_streaming_.load(std::memory_order_relaxed)) services->stay_awake();
  if (idle % kPollsBeforeYield == kPollsBeforeYield - 1) std::this_thread::yield();
  return moved;
}

std::chrono::microseconds Engine::tick() {
  const std::chrono::microseconds longest(settings().progress_interval);
  // A program that polls does the work sooner, and would only be kept from the lock.
  if (polled_.exchange(false, std::memory_order_relaxed)) return nap_ = longest;
  int rounds = 0;
  while (rounds < kRoundsInTick && advance()) ++rounds;
  nap_ = std::min(rounds > 0 ? kShortestNap : nap_ + nap_ / 4 + kShortestNap, longest);
  return is_streaming_.load(std::memory_order_relaxed) ? std::min(nap_, kNapInStream) : nap_;
}

}  // namespace mpi
