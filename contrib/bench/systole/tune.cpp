#include "contrib/bench/systole/tune.hpp"

#include <dlfcn.h>
#include <systole/inspect.h>
#include <systole/mca/coll_tuning.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "contrib/bench/harness/point.hpp"
#include "contrib/bench/systole/contest.hpp"
#include "contrib/bench/systole/paths.hpp"
#include "contrib/bench/systole/rules_file.hpp"

namespace bench {
namespace {

// Null unless coll/basic is the winning module.
const systole_coll_tuning_t* find_tuning(const char*& component) {
  const auto* module =
      reinterpret_cast<const systole_coll_module_t*>(systole_inspect_module("coll", 0, &component));
  Dl_info place{};
  if (std::string_view(component) != "basic" ||
      dladdr(reinterpret_cast<void*>(module->dispatch), &place) == 0) {
    return nullptr;
  }
  void* file = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (file == nullptr) return nullptr;
  const void* symbol = dlsym(file, SYSTOLE_COLL_TUNING_SYMBOL);
  dlclose(file);
  return static_cast<const systole_coll_tuning_t*>(symbol);
}

// One that takes only mapped buffers is tried before the default rules, and before each other.
std::vector<Contender> challengers_for(const systole_coll_tuning_t& hooks, int op) {
  const systole_coll_team_t* world = systole_inspect_team(SHMEM_TEAM_WORLD);
  std::vector<Contender> all;
  std::vector<std::string> general;
  std::vector<std::string> partial;
  int mapped_only = 0;
  while (const char* name = hooks.algorithm(world, op, all.size(), &mapped_only)) {
    (mapped_only != 0 ? partial : general).emplace_back(name);
    all.push_back({name});
  }
  for (const std::string& first : partial) {
    for (const std::string& second : general) all.push_back({first, second});
  }
  return all;
}

std::vector<Contest> contests_for(const Buffers& buffers, const systole_coll_tuning_t& hooks,
                                  const Benchmarks& chosen) {
  std::vector<Contest> contests;
  for (int op = 0; op < SYSTOLE_COLL_N_OPS; ++op) {
    const std::string name = systole_coll_op_name(op);
    Contest contest{buffers, chosen, challengers_for(hooks, op),
                    [&hooks, name](const Contender& contender) {
                      const std::string rules = name + "=" + join(contender, "," + name + "=");
                      hooks.use_rules(contender.empty() ? "" : rules.c_str());
                    }};
    std::erase_if(contest.benchmarks, [&](const Benchmark& each) { return each.name != name; });
    if (!contest.benchmarks.empty() && contest.challengers.size() > 1) contests.push_back(contest);
  }
  return contests;
}

// A winner's rule reaches halfway to the next sizes, but no further than a factor of two.
void add_rules(Tuning& tuning, const std::vector<size_t>& sizes,
               const std::vector<Contender>& winners) {
  const auto middle = [&](size_t i) { return (sizes[i] + sizes[i + 1]) / 2; };
  for (size_t first = 0, last = 0; first < winners.size(); first = ++last) {
    while (last + 1 < winners.size() && winners[last + 1] == winners[first]) ++last;
    const size_t smallest = sizes[first] <= sizeof(double) ? 0 : sizes[first];
    const size_t least = first == 0 ? smallest : std::max(middle(first - 1), sizes[first] / 2);
    const size_t most =
        last + 1 == winners.size() ? sizes[last] : std::min(middle(last), 2 * sizes[last]);
    const std::string condition = tuning.operations.back() + ":" + size_text(least) + "-" +
                                  size_text(most) + ":" + std::to_string(tuning.pes) + "=";
    for (const std::string& name : winners[first]) tuning.rules.push_back(condition + name);
  }
}

void print_verdict(const Choices& choices, const std::string& operation, size_t bytes,
                   const Verdict& verdict) {
  if (verdict.winner.empty()) return;
  std::printf(choices.csv ? "%s,%zu,%s" : "%-12s%10zu  %-33s", operation.c_str(), bytes,
              join(verdict.winner, "+").c_str());
  for (const double speedup : verdict.speedups) {
    speedup != 0 ? std::printf(choices.csv ? ",%.2f" : "%10.2f", speedup)
                 : std::printf(choices.csv ? ",%s" : "%10s", choices.csv ? "" : "-");
  }
  std::puts("");
  std::fflush(stdout);
}

// False if a result was wrong.
bool hold_contests(const std::vector<Contest>& contests, const Choices& choices,
                   const std::vector<size_t>& all_sizes, Tuning& tuning) {
  const Buffers& buffers = contests.front().buffers;
  Job& job = buffers.job;
  if (job.me == 0) {
    std::printf(choices.csv ? "%s,%s,%s,%s,%s\n" : "%-12s%10s  %-33s%10s%10s\n", "operation",
                "bytes", "winner", "symmetric", "private");
  }
  Pace pace(job, choices, contests.size() * all_sizes.size(), 0.25);
  for (const Contest& contest : contests) {
    const Benchmark& one = contest.benchmarks.front();
    if (!choices.quiet) {
      job.say("[" + std::to_string(&contest - contests.data() + 1) + "/" +
              std::to_string(contests.size()) + "] " + one.name);
    }
    const std::vector<size_t> sizes = one.fixed_bytes ? std::vector{*one.fixed_bytes} : all_sizes;
    std::vector<Contender> winners;
    for (const size_t bytes : sizes) {
      if (!std::ranges::all_of(contest.benchmarks,
                               [&](const Benchmark& each) { return buffers.hold(each, bytes); })) {
        buffers.say_lacking(one.name, bytes);
        break;
      }
      const Verdict verdict = contest.judge(bytes, pace.next());
      if (!verdict.right) {
        job.say("the result of " + one.name + " is wrong at " + size_text(bytes) +
                " bytes, so nothing is written");
        return false;
      }
      if (job.me == 0) print_verdict(choices, one.name, bytes, verdict);
      winners.push_back(verdict.winner);
    }
    if (winners.empty()) continue;
    tuning.operations.push_back(one.name);
    add_rules(tuning, sizes, winners);
  }
  return true;
}

bool is_idle() {
  double load = 0;
  return getloadavg(&load, 1) != 1 || load <= static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN));
}

// For a shell and for a parameter file alike.
std::string quoted_if_needed(const std::string& name) {
  if (name.find_first_of(" \t#'\"$`\\&|;<>()*?[]{}!") == std::string::npos) return name;
  const char quote = name.find('\'') == std::string::npos ? '\'' : '"';
  return quote + name + quote;
}

void advise(const Job& job, const std::string& path, const Tuning& tuning) {
  const std::unique_ptr<char, void (*)(void*)> full(realpath(path.c_str(), nullptr), std::free);
  const std::string name = quoted_if_needed(full ? full.get() : path);
  job.say("wrote " + name + ". " +
          (tuning.rules.empty() && tuning.settings.empty()
               ? "Nothing clearly beat the defaults"
               : "Its new rules are for teams of " + std::to_string(job.pes) +
                     " PEs, placed as in this job") +
          ".\nUse it for one job with\n  oshrun --mca base_param_files " + name +
          " ...\nor for all, with this line in ~/.systole/mca-params.conf:\n"
          "  base_param_files = " +
          name + "\nEvery host of a job must have the file under that name.");
}

}  // namespace

int tune(Job& job, const Choices& choices, const Benchmarks& all, const std::string& path) {
  const auto stop = [&](int status, const std::string& reason) {
    job.say(reason);
    return status;
  };
  std::string problem;
  Benchmarks chosen = choices.among(all, problem);
  if (!problem.empty()) return stop(cli::kMisused, problem);
  if (job.pes == 1) {
    return stop(cli::kMisused,
                "--tune needs the job that it is for: oshrun -n PES, with 2 or more");
  }
  if (path.find(':') != std::string::npos) {
    return stop(cli::kMisused, "--tune takes no name with a ':', at which base_param_files splits");
  }
  const char* component = "";
  const systole_coll_tuning_t* hooks = find_tuning(component);
  if (!job.all(hooks != nullptr)) {
    return stop(cli::kMisused, std::string("--tune chooses among the algorithms of coll/basic, and "
                                           "this job uses coll/") +
                                   component);
  }
  if (job.me == 0) problem = try_saving(path);
  if (!job.all(problem.empty())) return stop(cli::kFailed, problem);

  if (!job.all(is_idle()))
    job.say("a host has been busy in the last minute; rules are only good if it is idle now");
  Tuning tuning{.pes = job.pes};
  const bool has_paths = has_paths_to_tune(chosen);
  if (!tune_paths(job, choices, chosen, tuning))
    return stop(cli::kFailed, "the result of a put or an atomic is wrong, so nothing is written");

  std::erase_if(chosen, [](const Benchmark& each) { return each.family != "collectives"; });
  const std::vector<size_t> sizes = choices.sizes(4);
  Buffers buffers(job, choices, chosen, sizes.back());
  // Else an algorithm that reads a peer's source would find it in its own cache, as no program
  // does.
  buffers.rewrites = true;
  const std::vector<Contest> contests = contests_for(buffers, *hooks, chosen);
  if (contests.empty() && !has_paths) {
    return stop(cli::kMisused,
                "--only names no collective with a choice of algorithms in this job, and nothing "
                "with a choice of network paths");
  }
  if (!contests.empty() &&
      (!hold_contests(contests, choices, sizes, tuning) || tuning.operations.empty())) {
    return cli::kFailed;
  }
  tuning.heading = "By systole-bench --tune, on " + std::to_string(job.pes) + " PEs with " +
                   std::to_string(job.neighbours) + " on a host: " + job.library;
  if (job.me == 0) problem = save(path, tuning);
  if (!job.all(problem.empty())) {
    return stop(cli::kFailed, problem + "; the new rules are: " + join(tuning.rules));
  }
  advise(job, path, tuning);
  return 0;
}

}  // namespace bench
