// One job of the suite, as the tool sees it: started through oshrun, watched, and judged.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "test/conformance/suite.hpp"

namespace systole::check {

struct Job {
  std::filesystem::path oshrun;
  std::vector<std::string> launch_options;
  std::string framework;
  std::string component;
  int n_pes;
  bool threads;
  std::chrono::duration<double> limit;  // for each rule
  bool echoes;                          // the job's own output
};

struct Verdict {
  // A foreign rule is for another kind of module. An absent component took no part in the job.
  enum Kind { kKept, kSkipped, kForeign, kBroken, kHung, kAbsent };

  std::string rule;
  Kind kind;
  std::string text;
};

// The verdicts of kStart, of the rules in turn and of kFinalize, as far as the job gets.
std::vector<Verdict> run_job(const Job& job, const std::vector<Rule>& rules);

}  // namespace systole::check
