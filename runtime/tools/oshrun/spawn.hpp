// Starting PEs.
#pragma once

#include <sys/resource.h>

#include <optional>
#include <string>
#include <vector>

#include "runtime/tools/oshrun/binding.hpp"
#include "runtime/tools/oshrun/control.hpp"
#include "runtime/tools/oshrun/options.hpp"
#include "runtime/tools/oshrun/output.hpp"
#include "runtime/tools/oshrun/processes.hpp"
#include "runtime/tools/oshrun/signals.hpp"

namespace systole::oshrun {

class Spawner {
 public:
  // Finds the program, sets the job's variables in this process's environment, and makes room for
  // the PEs' descriptors.
  Spawner(const Options& options, std::vector<Cpus> places, const ControlBlock& control,
          const JobMark& mark, const Signals& signals);

  // Does not wait for the exec, so that PEs load side by side. Must be called before any thread
  // is made.
  pid_t start(int pe, const Output::Ends& ends);

  // If a PE that has failed never got as far as the program: why.
  std::optional<Error> start_failure() const;

 private:
  enum class Step { prepare, bind, exec };
  struct Report {
    int pe;
    Step step;
    int error;
  };

  void tell_pes(const std::string& name, const std::string& value) const;
  // Returns only if a step fails.
  Step become_pe(int pe, const Output::Ends& ends);

  std::vector<std::string> command_;
  std::string container_prefix_;
  std::vector<Cpus> places_;
  const JobMark& mark_;
  const Signals& signals_;
  std::string program_;
  pid_t launcher_ = getpid();
  rlimit given_descriptors_{};
  Fd no_input_;
  Pipe reports_;
};

}  // namespace systole::oshrun
