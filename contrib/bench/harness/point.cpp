#include "contrib/bench/harness/point.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <system_error>
#include <thread>

namespace bench {

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

Point::Point(const Buffers& buffers, const Benchmark& benchmark, size_t bytes)
    : job_(buffers.job), benchmark_(benchmark) {
  for (int thread = 0; thread < (benchmark.starts_threads ? 1 : buffers.threads); ++thread) {
    trials_.push_back(benchmark.make(buffers.share(benchmark, bytes, thread)));
  }
  seconds_for(1);
  is_right();
}

bool Point::is_right() {
  for (const auto& trial : trials_) right_ = job_.all(trial->is_right(done_)) && right_;
  return right_;
}

bool Point::is_right_afresh() {
  for (const auto& trial : trials_) trial->forget();
  seconds_for(1);
  return is_right();
}

double Point::batch(double seconds) {
  constexpr double kMostGrowth = 100;
  constexpr double kMostRepetitions = 0x1p30;  // a VDP counts its firings in an int
  for (;;) {
    const auto repetitions = static_cast<double>(repetitions_);
    const double taken = seconds_for(repetitions_);
    if (taken >= seconds / 2 || repetitions == kMostRepetitions) {
      return taken / repetitions / benchmark_.operations;
    }
    repetitions_ = std::llround(
        std::min(repetitions * std::min(seconds / taken, kMostGrowth), kMostRepetitions));
  }
}

double Point::seconds_for(uint64_t repetitions) {
  for (const auto& trial : trials_) trial->prepare(repetitions);
  double taken = 0;
  if (trials_.size() > 1) {
    taken = seconds_in_threads(repetitions);
  } else {
    job_.meet();
    const double start = now();
    trials_[0]->run(done_, done_ + repetitions);
    taken = trials_[0]->own_seconds().value_or(now() - start);
  }
  done_ += repetitions;
  return job_.max(taken);
}

double Point::seconds_in_threads(uint64_t repetitions) {
  std::atomic<bool> go = false;
  std::vector<double> ends(trials_.size());
  const auto work = [&](size_t thread) {
    while (!go.load()) std::this_thread::yield();
    trials_[thread]->run(done_, done_ + repetitions);
    ends[thread] = now();
  };
  std::vector<std::thread> others;
  try {
    for (size_t thread = 1; thread < trials_.size(); ++thread) others.emplace_back(work, thread);
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "%s: cannot start %zu threads: %s\n", program_invocation_short_name,
                 trials_.size(), error.what());
    std::_Exit(cli::kFailed);
  }
  job_.meet();
  const double start = now();
  go = true;
  work(0);
  for (std::thread& other : others) other.join();
  return std::ranges::max(ends) - start;
}

Pace::Pace(Job& job, const Choices& choices, size_t points, double usual_seconds)
    : job_(job),
      choices_(choices),
      points_left_(points),
      wished_(choices.milliseconds != 0 ? static_cast<double>(choices.milliseconds) / 1e3
                                        : usual_seconds) {}

double Pace::next(size_t shares) {
  if (choices_.budget == 0) return wished_ * static_cast<double>(shares);
  const double left = static_cast<double>(choices_.budget) - job_.max(now() - start_);
  // A third is kept for filling and checking, and for operations that outlast their batch.
  const double share = left / 1.5 / static_cast<double>(points_left_);
  points_left_ -= shares;
  return std::clamp(share, 1e-4, wished_) * static_cast<double>(shares);
}

}  // namespace bench
