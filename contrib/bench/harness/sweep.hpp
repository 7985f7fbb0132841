// Measures the chosen benchmarks at every size, and prints tables or CSV.
#pragma once

#include <span>

#include "contrib/bench/harness/choices.hpp"

namespace bench {

// Collective. Also answers --list. Returns the exit status.
int sweep(Job& job, const Choices& choices, const Benchmarks& all);

// The command line of a program that sweeps. It is read before the job starts, which needs to know
// about threads, and answered after, so that only one PE does.
class Command {
 public:
  Command(int argc, char** argv, std::string usage,
          const std::vector<cli::Option>& own_options = {});
  // The exit status, if the command had a mistake or asked for help.
  std::optional<int> answer(const Job& job) const;
  // The answer, or else a sweep.
  int run(Job& job, const Benchmarks& all) const;

  Choices choices;

 private:
  std::string usage_;
  bool wants_help_ = false;
  std::string mistake_;
};

}  // namespace bench
