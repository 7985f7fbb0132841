#include "test/conformance/job.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <optional>

#include "framework/util/text.hpp"
#include "runtime/tools/child.hpp"
#include "runtime/tools/exec.hpp"

namespace systole::check {
namespace {

constexpr size_t kLinesShown = 8;
// Launchers and network libraries take their time, which is not the component's.
constexpr std::chrono::seconds kLeastToStart{20};

void execute(const Job& job, const std::vector<Rule>& rules, const std::string& self) {
  std::vector<std::string> command = {job.oshrun, "-n", cat(job.n_pes)};
  command.insert(command.end(), job.launch_options.begin(), job.launch_options.end());
  command.insert(command.end(), {self, std::string(kAsPe), job.framework, job.component,
                                 cat(job.n_pes), job.threads ? "1" : "0"});
  for (const Rule& rule : rules) command.emplace_back(rule.name);
  const std::vector<char*> argv = argv_of(command);
  execv(argv.front(), argv.data());
  std::fprintf(stderr, "cannot run %s: %s\n", argv.front(), std::strerror(errno));
  _exit(127);
}

std::string take_word(std::string& text) {
  const size_t end = std::min(text.find(' '), text.size());
  std::string word = text.substr(0, end);
  text.erase(0, end + 1);
  return word;
}

// What the PEs' lines add up to.
struct Transcript {
  // Whether the line starts a rule.
  bool read(const std::string& line) {
    const size_t mark = line.find(kMark);
    if (mark == std::string::npos) {
      if (!trim(line).empty()) last_lines.push_back(line);
      if (last_lines.size() > kLinesShown) last_lines.pop_front();
      return false;
    }
    std::string text = line.substr(mark + kMark.size());
    const std::string event = take_word(text);
    const std::string rule = take_word(text);
    if (event == "begins") {
      current = rule;
    } else if (event == "kept" || event == "skipped") {
      verdicts.push_back({rule, event == "kept" ? Verdict::kKept : Verdict::kSkipped, text});
    } else if (event == "foreign") {
      verdicts.push_back({rule, Verdict::kForeign, ""});
    } else if (!complaint) {
      complaint = {rule, event == "absent" ? Verdict::kAbsent : Verdict::kBroken, text};
    }
    return event == "begins";
  }

  std::vector<Verdict> verdicts;
  std::optional<Verdict> complaint;
  std::string current = kStart.name;
  std::deque<std::string> last_lines;
};

std::string ending_of(int status) {
  const char* signal = status > 128 ? sigabbrev_np(status - 128) : nullptr;
  return signal != nullptr ? cat("a PE is killed by SIG", signal)
                           : cat("the job ends with status ", status);
}

}  // namespace

std::vector<Verdict> run_job(const Job& job, const std::vector<Rule>& rules) {
  const std::string self = std::filesystem::canonical("/proc/self/exe");
  Child child([&] { execute(job, rules, self); });
  const auto limit = std::chrono::ceil<std::chrono::milliseconds>(job.limit);
  const auto start_limit = std::max<std::chrono::milliseconds>(limit, kLeastToStart);
  Transcript seen;
  auto deadline = Child::Clock::now() + start_limit;
  while (const std::optional<std::string> line = child.line(deadline)) {
    if (job.echoes && line->find(kMark) == std::string::npos) std::puts(line->c_str());
    if (seen.read(*line)) deadline = Child::Clock::now() + limit;
  }
  const bool hung = child.timed_out();
  const int status = child.finish();

  const auto rule = std::ranges::find(rules, seen.current, &Rule::name);
  const int expected = rule != rules.end() ? rule->ends_job_with : 0;
  const bool may_end = expected != 0 || seen.current == kFinalize.name;
  Verdict last{seen.current, Verdict::kKept, ""};
  if (seen.complaint) {
    last = *seen.complaint;
  } else if (hung || !may_end || status != expected) {
    last.kind = hung ? Verdict::kHung : Verdict::kBroken;
    const auto waited = seen.current == kStart.name ? start_limit : limit;
    last.text = hung ? cat("it hangs: no end after ", waited.count(), " ms") : ending_of(status);
    for (const std::string& line : seen.last_lines) last.text += "\n" + line;
  }
  std::erase_if(seen.verdicts, [&](const Verdict& verdict) { return verdict.rule == last.rule; });
  seen.verdicts.push_back(last);
  return seen.verdicts;
}

}  // namespace systole::check
