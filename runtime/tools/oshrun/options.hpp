// The command line.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/tools/oshrun/hosts.hpp"

namespace systole::oshrun {

using Words = std::vector<std::string>;
using Variables = std::vector<std::pair<std::string, std::string>>;

// A piece of a host.
enum class Unit { unsaid, none, hwthread, core, numa, socket };

// Where on its host a PE runs.
struct Binding {
  Unit bind_to = Unit::unsaid;
  Unit map_by = Unit::unsaid;  // never `none`
  int pes_per_unit = 0;        // of `map_by`, or else of the host; zero if it is not fixed
  int cpus_per_pe = 0;         // zero if it is not given

  // Whether the user has said which CPUs a PE gets.
  bool is_chosen() const {
    return bind_to != Unit::none &&
           (bind_to != Unit::unsaid || map_by != Unit::unsaid || cpus_per_pe != 0);
  }
};

// A program with its own options. The command line has several if they are separated by ':'.
struct Part {
  std::optional<int> n_pes;
  Hosts hosts;          // from --host
  Variables variables;  // from -x; those of the first part are the job's
  std::string folder;   // from --wdir
  Words command;
};

struct Options {
  enum class Order { unsaid, by_slot, by_node };

  bool wants_help = false;
  bool wants_version = false;
  std::vector<Part> parts;
  Hosts hostfile;
  Order order = Order::unsaid;
  int pes_per_host = 0;  // zero if it is not given
  Binding binding;
  bool report_bindings = false;
  bool tag_output = false;
  std::string output_folder;  // which gets a folder for each PE
  std::optional<std::chrono::duration<double>> timeout;
  Variables variables;  // from -x and --mca, in the order given
  Words exported;       // by -x without a value
  std::string launcher = "auto";
  Words launcher_arguments;
};

// `arguments` excludes oshrun's own name.
Options parse_options(const Words& arguments);

extern const char* const kUsage;

}  // namespace systole::oshrun
