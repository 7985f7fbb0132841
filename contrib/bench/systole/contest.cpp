#include "contrib/bench/systole/contest.hpp"

#include <algorithm>

#include "contrib/bench/harness/point.hpp"

namespace bench {
namespace {

// A heat picks one challenger, which must then win every final. Each final has new teams, made in
// the other order than before, as the place of a team's memory can favour it.
constexpr size_t kHeatRounds = 3;
constexpr size_t kFinals = 3;
constexpr size_t kFinalRounds = 5;

constexpr double kClearWin = 1.10;
constexpr double kNoLoss = 0.96;

// The default's time over a challenger's.
struct Ratios {
  Ratios(const std::vector<double>& defaults, const std::vector<double>& own)
      : of_best(std::ranges::min(defaults) / std::ranges::min(own)) {
    std::vector<double> by_round(own.size());
    for (size_t i = 0; i < own.size(); ++i) by_round[i] = defaults[i] / own[i];
    typical = median(by_round);
    rounds_lost = std::ranges::count_if(by_round, [](double ratio) { return ratio <= 1; });
  }

  double of_best;  // which other programs on the machine disturb least
  double typical;
  ptrdiff_t rounds_lost;
};

// In each round all run a batch, and the order turns round. Gives ratios by challenger and buffers.
std::vector<std::vector<Ratios>> race(const Contest& contest,
                                      const std::vector<Contender>& challengers, size_t bytes,
                                      size_t number, size_t rounds, double seconds, bool& right) {
  std::vector<std::vector<Ratios>> ratios(challengers.size());
  for (const Benchmark& benchmark : contest.benchmarks) {
    std::vector<std::unique_ptr<Point>> points(challengers.size() + 1);
    const auto in_turn = [&](size_t turn, size_t round) {
      return (number + round) % 2 == 0 ? turn : points.size() - 1 - turn;
    };
    for (size_t turn = 0; turn < points.size(); ++turn) {
      const size_t i = in_turn(turn, 0);
      contest.use(i == 0 ? Contender() : challengers[i - 1]);
      points[i] = std::make_unique<Point>(contest.buffers, benchmark, bytes);
      points[i]->batch(seconds);
    }
    std::vector<std::vector<double>> times(points.size());
    for (size_t round = 0; round < rounds; ++round) {
      for (size_t turn = 0; turn < points.size(); ++turn) {
        const size_t i = in_turn(turn, round);
        times[i].push_back(points[i]->batch(seconds));
      }
    }
    for (const auto& point : points) right = point->is_right_afresh() && right;
    for (size_t i = 1; i < times.size(); ++i) ratios[i - 1].emplace_back(times[0], times[i]);
  }
  return ratios;
}

// Zero unless it wins clearly on one kind of buffers, and loses on none.
double merit(const std::vector<Ratios>& by_buffers) {
  double product = 1;
  bool wins = false;
  for (const Ratios& ratios : by_buffers) {
    if (ratios.typical < kNoLoss) return 0;
    product *= ratios.typical;
    wins =
        wins || (std::min(ratios.typical, ratios.of_best) >= kClearWin && ratios.rounds_lost <= 1);
  }
  return wins ? product : 0;
}

}  // namespace

Verdict Contest::judge(size_t bytes, double seconds) const {
  Verdict verdict;
  // Most sizes end with the heat or the first final. Finding a batch's length costs one more.
  const size_t batches = (challengers.size() + 1) * (kHeatRounds + 1) + 2 * (kFinalRounds + 1);
  seconds /= static_cast<double>(batches * benchmarks.size());
  const auto heat = race(*this, challengers, bytes, 0, kHeatRounds, seconds, verdict.right);
  const auto best = std::ranges::max_element(heat, {}, merit);
  if (merit(*best) == 0) return verdict;

  const Contender& challenger = challengers[static_cast<size_t>(best - heat.begin())];
  std::vector<std::vector<double>> all(benchmarks.size());
  for (size_t i = 0; i < kFinals; ++i) {
    const auto ratios =
        race(*this, {challenger}, bytes, i + 1, kFinalRounds, seconds, verdict.right)[0];
    if (merit(ratios) == 0) return verdict;
    for (size_t kind = 0; kind < all.size(); ++kind) all[kind].push_back(ratios[kind].typical);
  }
  verdict.winner = challenger;
  verdict.speedups = {};
  for (size_t kind = 0; kind < all.size(); ++kind) {
    verdict.speedups.at(static_cast<size_t>(benchmarks[kind].memory)) = median(all[kind]);
  }
  return verdict;
}

}  // namespace bench
