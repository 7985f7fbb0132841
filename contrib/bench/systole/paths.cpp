#include "contrib/bench/systole/paths.hpp"

#include <systole/inspect.h>
#include <systole/private/launch.h>

#include <algorithm>

#include "contrib/bench/harness/point.hpp"
#include "contrib/bench/systole/job.hpp"

namespace bench {
namespace {

constexpr size_t kLargestAggregated = 32 << 10;
constexpr double kClearWin = 1.25;
constexpr double kNoLoss = 0.9;

// The component that has a choice of paths, or nothing.
std::string network_of(const char* framework) {
  const char* name = nullptr;
  for (size_t place = 0; systole_inspect_module(framework, place, &name) != nullptr; ++place) {
    if (std::string_view(name) == "ucx" || std::string_view(name) == "ofi") return name;
  }
  return {};
}

Benchmarks named(Benchmarks all, std::initializer_list<std::string_view> names) {
  std::erase_if(all,
                [&](const Benchmark& each) { return std::ranges::count(names, each.name) == 0; });
  return all;
}

Benchmarks for_puts(const Benchmarks& chosen) {
  return network_of("rma").empty() ? Benchmarks() : named(chosen, {"put_rate"});
}

// The stream has to gain, and the single operation must not lose.
Benchmarks for_atomics(const Benchmarks& chosen) {
  const bool are_native =
      !network_of("atomic").empty() &&
      (systole_inspect_module("atomic", 0, nullptr)->flags & SYSTOLE_MCA_DIRECT) == 0;
  Benchmarks both = named(chosen, {"fetch_add", "add_rate"});
  return are_native && both.size() == 2 ? both : Benchmarks();
}

// How much faster each benchmark is at each size with the second value than with the first, in the
// worse and the better of two rounds.
struct Speedup {
  double least = 1e9;
  double most = 0;
};

std::vector<Speedup> compare(Job& job, const Choices& choices, const std::string& parameter,
                             const std::array<std::string, 2>& values, const Benchmarks& benchmarks,
                             const std::vector<size_t>& sizes, bool& right) {
  const std::string variable = SYSTOLE_LAUNCH_ENV_MCA + parameter;
  const char* given = std::getenv(variable.c_str());
  const std::string before = given != nullptr ? given : "";
  const double seconds =
      choices.milliseconds != 0 ? static_cast<double>(choices.milliseconds) / 4000 : 0.06;
  std::vector<Speedup> speedups(benchmarks.size() * sizes.size());
  for (size_t round = 0; round < 2; ++round) {
    std::array<std::vector<double>, 2> times;
    for (const size_t side : {round, 1 - round}) {
      SystoleJob::restart([&] { setenv(variable.c_str(), values.at(side).c_str(), 1); });
      const Buffers buffers(job, choices, benchmarks, sizes.back());
      for (const Benchmark& benchmark : benchmarks) {
        for (const size_t bytes : sizes) {
          if (!buffers.hold(benchmark, bytes)) {
            times.at(side).push_back(1);
            continue;
          }
          Point point(buffers, benchmark, bytes);
          times.at(side).push_back(median(
              {point.batch(seconds / 3), point.batch(seconds / 3), point.batch(seconds / 3)}));
          right = point.is_right() && right;
        }
      }
    }
    for (size_t i = 0; i < speedups.size(); ++i) {
      const double ratio = times[0][i] / times[1][i];
      speedups[i] = {std::min(speedups[i].least, ratio), std::max(speedups[i].most, ratio)};
    }
  }
  SystoleJob::restart([&] {
    before.empty() ? unsetenv(variable.c_str()) : setenv(variable.c_str(), before.c_str(), 1);
  });
  return speedups;
}

}  // namespace

bool has_paths_to_tune(const Benchmarks& chosen) {
  return !for_puts(chosen).empty() || !for_atomics(chosen).empty();
}

bool tune_paths(Job& job, const Choices& choices, const Benchmarks& chosen, Tuning& tuning) {
  bool right = true;
  const auto settle = [&](const std::string& parameter, const std::string& value) {
    job.say(cat("the fastest ", parameter, " is ", value));
    tuning.settings.emplace_back(parameter, value);
  };
  std::vector<size_t> sizes = choices.sizes(4);
  std::erase_if(sizes, [](size_t bytes) { return bytes > kLargestAggregated; });
  if (const Benchmarks puts = for_puts(chosen); !puts.empty() && !sizes.empty()) {
    const std::string parameter = cat("rma_", network_of("rma"), "_aggregate");
    const auto speedups =
        compare(job, choices, parameter, {"0", cat(kLargestAggregated)}, puts, sizes, right);
    const auto wins = static_cast<size_t>(
        std::ranges::find_if(speedups, [](Speedup it) { return it.least < kClearWin; }) -
        speedups.begin());
    if (wins != 0 || speedups[0].most < 1 / kClearWin)
      settle(parameter, wins != 0 ? size_text(sizes[wins - 1]) : "0");
  }
  if (const Benchmarks atomics = for_atomics(chosen); !atomics.empty()) {
    const std::string parameter = cat("atomic_", network_of("atomic"), "_path");
    const auto speedups = compare(job, choices, parameter, {"native", "messages"}, atomics,
                                  {sizeof(uint64_t)}, right);
    if (speedups[0].least >= kNoLoss && speedups[1].least >= kClearWin)
      settle(parameter, "messages");
  }
  return right;
}

}  // namespace bench
