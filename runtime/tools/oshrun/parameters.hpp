// The parameters as the PEs will see them. Loading the components would take too long, so oshrun
// knows the few defaults that it needs, and leaves it to the PEs to report a bad value.
#pragma once

#include <map>

#include "framework/util/paths.hpp"
#include "runtime/tools/oshrun/options.hpp"

namespace systole::oshrun {

class Parameters {
 public:
  explicit Parameters(const Options& options);

  // Whether they select this component, or leave a job on one host with nothing else.
  bool ask_for(const std::string& framework, const std::string& component) const;
  // Zero for none.
  std::chrono::seconds peer_timeout() const;

 private:
  int64_t number(const std::string& name, int64_t otherwise) const;
  bool is_installed(const std::string& component) const;

  Paths paths_;
  std::map<std::string, std::string> values_;
};

}  // namespace systole::oshrun
