#include "contrib/bench/harness/sweep.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdio>

#include "contrib/bench/harness/point.hpp"
#include "contrib/bench/harness/table.hpp"

namespace bench {
namespace {

size_t shares_of_time(const Benchmark& benchmark) { return benchmark.starts_threads ? 4 : 1; }

Row measure(const Buffers& buffers, const Benchmark& benchmark, size_t bytes, double seconds) {
  constexpr size_t kBatches = 7;
  constexpr size_t kFewestBatches = 3;
  Point point(buffers, benchmark, bytes);
  const double start = now();
  std::vector<double> times;
  while (times.size() < kFewestBatches ||
         (times.size() < kBatches && buffers.job.max(now() - start) < seconds)) {
    const uint64_t repetitions = point.repetitions();
    const double time = point.batch(seconds / (kBatches + 1));
    // Then the earlier batches were long enough only because something held them up.
    if (point.repetitions() > 4 * repetitions) times.clear();
    times.push_back(time);
  }
  const auto [least, most] = std::ranges::minmax(times);
  return {bytes, median(times), least, most, point.is_right() && point.is_right_afresh()};
}

bool lacks_cpus(Job& job, uint64_t threads) {
  cpu_set_t allowed;
  return !job.all(sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
                  static_cast<uint64_t>(CPU_COUNT(&allowed)) >= threads);
}

}  // namespace

int sweep(Job& job, const Choices& choices, const Benchmarks& all) {
  std::string mistake;
  const Benchmarks chosen = choices.among(all, mistake);
  if (!mistake.empty()) {
    job.say(mistake);
    return cli::kMisused;
  }
  const Table table(job, choices);
  if (choices.list) {
    table.list(chosen);
    return 0;
  }
  if (lacks_cpus(job, choices.threads) && !choices.quiet) {
    job.say("a PE has fewer CPUs than threads; --bind-to none lets it use all of its host's");
  }

  const std::vector<size_t> sizes = choices.sizes(2);
  const Buffers buffers(job, choices, chosen, sizes.back());
  size_t points = 0;
  for (const Benchmark& each : chosen) {
    points += (each.fixed_bytes ? 1 : sizes.size()) * shares_of_time(each);
  }
  Pace pace(job, choices, points, 0.05);
  size_t begun = 0;
  size_t measured = 0;
  bool right = true;
  table.start();
  for (const Benchmark& each : chosen) {
    const std::string title = each.name + " on " + name_of(each.memory) + " buffers";
    if (!choices.quiet) {
      job.say("[" + std::to_string(++begun) + "/" + std::to_string(chosen.size()) + "] " + title);
    }
    std::vector<Row> rows;
    for (const size_t bytes : each.fixed_bytes ? std::vector{*each.fixed_bytes} : sizes) {
      if (!buffers.hold(each, bytes)) {
        buffers.say_lacking(title, bytes);
        break;
      }
      rows.push_back(measure(buffers, each, bytes, pace.next(shares_of_time(each))));
      if (rows.back().right) continue;
      job.say("the result of " + title + " is wrong at " + size_text(bytes) + " bytes");
      right = false;
    }
    measured += rows.size();
    table.print(each, rows);
    if (!job.all(std::ferror(stdout) == 0)) {
      job.say("cannot write the results to standard output");
      return cli::kFailed;
    }
  }
  return right && measured != 0 ? 0 : cli::kFailed;
}

Command::Command(int argc, char** argv, std::string usage,
                 const std::vector<cli::Option>& own_options)
    : usage_(std::move(usage) + "\n" + kChoicesHelp) {
  std::vector<cli::Option> options = choices.options();
  for (const cli::Option& option : own_options) options.push_back(option);
  options.push_back(cli::query("--help -h", wants_help_));
  try {
    cli::parse({argv + 1, argv + argc}, options);
  } catch (const Error& error) {
    mistake_ = error.what();
  }
}

std::optional<int> Command::answer(const Job& job) const {
  if (wants_help_) {
    if (job.me == 0) std::puts(usage_.c_str());
    return 0;
  }
  if (mistake_.empty()) return std::nullopt;
  job.say(mistake_);
  return cli::kMisused;
}

int Command::run(Job& job, const Benchmarks& all) const {
  const std::optional<int> status = answer(job);
  return status ? *status : sweep(job, choices, all);
}

}  // namespace bench
