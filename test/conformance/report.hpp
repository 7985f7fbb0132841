// The worst verdict of each rule, over all the jobs of one run of systole_check.
#pragma once

#include <map>
#include <optional>

#include "test/conformance/job.hpp"

namespace systole::check {

enum Status { kConforms = 0, kBreaks = 1, kMisused = 2, kDeclines = 77 };

class Report {
 public:
  explicit Report(std::vector<Rule> rules) : rules_(std::move(rules)) {}

  // Runs the rules that suit the job. One that ends it is followed by a new job for the rest.
  void run(const Job& job);
  void note(Verdict verdict, const std::string& setting);
  Status print(const std::string& subject) const;

  std::optional<std::string> absence;  // why the component took no part

 private:
  bool is_failed(const std::string& rule) const;
  void note_absence(const Job& job, const std::vector<Rule>& pending, const std::string& reason);

  std::vector<Rule> rules_;
  std::map<std::string, Verdict> verdicts_;
  int hangs_ = 0;
};

}  // namespace systole::check
