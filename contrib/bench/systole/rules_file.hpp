// The parameter file that --tune writes. Both functions return why they failed, or nothing.
#pragma once

#include <string>
#include <vector>

namespace bench {

struct Tuning {
  int pes;
  std::vector<std::string> operations;  // all that were measured
  std::vector<std::string> rules;
  std::vector<std::pair<std::string, std::string>> settings;  // of other parameters
  std::string heading;
};

// Tries all that saving will need, and changes nothing.
std::string try_saving(const std::string& path);

// An existing file keeps its lines, and its rules for other operations or numbers of PEs. Lines
// that are replaced become comments. The file is replaced whole or not at all.
std::string save(const std::string& path, const Tuning& tuning);

}  // namespace bench
