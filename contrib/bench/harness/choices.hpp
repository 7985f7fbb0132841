// What the command line asks to be measured.
#pragma once

#include <systole/private/options.hpp>

#include "contrib/bench/harness/benchmark.hpp"

namespace bench {

namespace cli = systole::cli;
using systole::support::cat, systole::support::Error, systole::support::join,
    systole::support::split;

struct Choices {
  // The options that set these. They refer to this object.
  std::vector<cli::Option> options();

  // In rising order. `usual_step` applies without --step.
  std::vector<size_t> sizes(uint64_t usual_step) const;
  // Those that --only and --buffers leave. Sets `mistake` if a name is unknown, or none is left.
  Benchmarks among(const Benchmarks& all, std::string& mistake) const;

  std::vector<std::string> only;
  std::string buffers = "both";
  std::vector<std::pair<size_t, size_t>> ranges = {{8, size_t{16} << 20U}};
  uint64_t step = 0;  // like the other numbers, 0 if not given
  uint64_t threads = 1;
  uint64_t milliseconds = 0;
  uint64_t budget = 0;  // seconds
  size_t memory = 0;
  bool rewrite = false;
  bool csv = false;
  bool quiet = false;
  bool list = false;
};

// The lines of --help for those options.
extern const char* const kChoicesHelp;

// As --sizes and the rules take it: 24, 64k, 1m.
std::string size_text(size_t bytes);

}  // namespace bench
