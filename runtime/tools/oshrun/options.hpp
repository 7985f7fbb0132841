// The command line.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

enum class BindTo { automatic, core, none };

struct Options {
  bool wants_help = false;
  bool wants_version = false;
  std::optional<int> n_pes;  // from -n or the hosts; nothing leaves it to the cores, or to Slurm
  Hosts hosts;
  BindTo bind_to = BindTo::automatic;
  bool tag_output = false;
  std::optional<std::chrono::duration<double>> timeout;
  // From -x and --mca, in the order given.
  std::vector<std::pair<std::string, std::string>> variables;
  std::vector<std::string> exported;  // by -x without a value
  std::string launcher = "auto";
  std::vector<std::string> command;
};

// `arguments` excludes oshrun's own name.
Options parse_options(const std::vector<std::string>& arguments);

extern const char* const kUsage;

}  // namespace systole::oshrun
