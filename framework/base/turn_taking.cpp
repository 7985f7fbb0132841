#include "framework/base/turn_taking.hpp"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>

namespace systole::turn_taking {
namespace {

constexpr int kEnoughEvidence = 4;
constexpr int kMostEvidence = 8;
// Looking costs two system calls.
constexpr unsigned kYieldsBetweenSamples = 16;
// A thread that keeps the CPU for longer is computing. To yield to it early would lose a time slice
// in waits that spinning ends.
constexpr std::chrono::microseconds kLongestTurn(300);

long times_switched_out() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

std::atomic<int> evidence = 0;

}  // namespace

std::atomic<bool> evident = false;

void yield() {
  thread_local unsigned yields = 0;
  const bool was_evident = evident.load(std::memory_order_relaxed);
  const bool samples = !was_evident || ++yields % kYieldsBetweenSamples == 0;
  const long before = samples ? times_switched_out() : 0;
  const auto start = std::chrono::steady_clock::now();
  sched_yield();
  const bool was_long = std::chrono::steady_clock::now() - start > kLongestTurn;
  if (!samples && !was_long) return;

  int sum = evidence.load(std::memory_order_relaxed);
  if (was_long) {
    sum -= kEnoughEvidence;
  } else {
    sum += times_switched_out() != before ? 1 : -1;
  }
  evidence.store(std::clamp(sum, 0, kMostEvidence), std::memory_order_relaxed);
  if (was_evident ? sum <= 0 : sum >= kEnoughEvidence)
    evident.store(!was_evident, std::memory_order_relaxed);
}

}  // namespace systole::turn_taking
