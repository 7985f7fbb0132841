#include "test/conformance/report.hpp"

#include <algorithm>
#include <cstdio>

#include "framework/util/text.hpp"

namespace systole::check {
namespace {

// A component that hangs this often would only use up the time.
constexpr int kMostHangs = 2;

}  // namespace

void Report::run(const Job& job) {
  std::vector<Rule> pending = rules_;
  std::erase_if(pending, [&](const Rule& rule) {
    return rule.run == nullptr || is_failed(rule.name) ||
           (job.threads ? rule.ends_job_with != 0 : rule.needs_threads);
  });
  if (pending.empty() && !verdicts_.empty()) return;
  while (hangs_ < kMostHangs && !is_failed(kStart.name) && !absence) {
    const std::vector<Verdict> verdicts = run_job(job, pending);
    if (verdicts.back().kind == Verdict::kAbsent && verdicts.size() == 1) {
      note_absence(job, pending, verdicts.back().text);
      return;
    }
    for (const Verdict& verdict : verdicts) {
      note(verdict, cat("with ", job.n_pes, " PEs", job.threads ? " and threads" : ""));
      std::erase_if(pending, [&](const Rule& rule) { return rule.name == verdict.rule; });
    }
    if (verdicts.back().rule == kFinalize.name) break;
  }
}

void Report::note(Verdict verdict, const std::string& setting) {
  if (verdict.kind == Verdict::kHung) ++hangs_;
  if (verdict.kind >= Verdict::kBroken) verdict.text = cat(setting, ": ", verdict.text);
  const auto [entry, is_new] = verdicts_.try_emplace(verdict.rule, verdict);
  if (!is_failed(verdict.rule) && verdict.kind != Verdict::kSkipped) entry->second = verdict;
}

Status Report::print(const std::string& subject) const {
  std::vector<std::string> broken;
  int kept = 0;
  int skipped = 0;
  for (const Rule& rule : rules_) {
    const auto entry = verdicts_.find(rule.name);
    const Verdict verdict = entry != verdicts_.end()
                                ? entry->second
                                : Verdict{rule.name, Verdict::kSkipped, "not run, after a failure"};
    if (verdict.kind == Verdict::kForeign) continue;
    const std::string name = padded(rule.name, 17);
    if (verdict.kind == Verdict::kSkipped) {
      std::printf("skip  %s%s\n", name.c_str(), verdict.text.c_str());
      ++skipped;
      continue;
    }
    const bool is_kept = verdict.kind == Verdict::kKept;
    std::printf("%s  %s%s\n", is_kept ? "pass" : "FAIL", name.c_str(), rule.promise);
    for (const std::string& line : split(verdict.text, "\n"))
      std::printf("        %s\n", line.c_str());
    is_kept ? void(++kept) : void(broken.emplace_back(rule.name));
  }
  const std::string outcome = broken.empty() ? "conforms" : "breaks " + join(broken);
  std::printf("%s %s: %d passed, %zu failed, %d skipped\n", subject.c_str(), outcome.c_str(), kept,
              broken.size(), skipped);
  return broken.empty() ? kConforms : kBreaks;
}

bool Report::is_failed(const std::string& rule) const {
  const auto entry = verdicts_.find(rule);
  return entry != verdicts_.end() && entry->second.kind >= Verdict::kBroken;
}

// A component may decline threads, and still serve other jobs.
void Report::note_absence(const Job& job, const std::vector<Rule>& pending,
                          const std::string& reason) {
  if (verdicts_.empty()) absence = reason;
  for (const Rule& rule : pending)
    note({rule.name, Verdict::kSkipped, cat("with ", job.n_pes, " PEs, ", reason)}, "");
}

}  // namespace systole::check
