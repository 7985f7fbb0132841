// Everything that could be chosen: the components that were found, and all parameters.
#pragma once

#include <deque>
#include <map>

#include "framework/base/framework.hpp"
#include "framework/base/loader.hpp"
#include "framework/base/params.hpp"

namespace systole {

struct Component {
  const Framework* framework;
  std::string name;
  std::filesystem::path file;
  const systole_mca_component_t* identity;  // the exported symbol
  systole_mca_component_t table;            // a copy, zero-filled to this version's size
  const Param* priority;
  int slot;
};

// A file, or one component in it, that cannot be used.
struct Skipped {
  const Framework* framework;  // null for the whole file
  std::string name;
  std::filesystem::path file;
  std::string reason;
  bool is_duplicate = false;  // a usable component of that name came first

  bool could_serve(const Framework& wanted) const {
    return framework == nullptr || framework == &wanted;
  }
};

// The value of a parameter such as rma = ^a,b.
struct Filter {
  const Param* param = nullptr;
  bool excludes = true;
  std::vector<std::string> names;

  bool allows(const std::string& name) const;
  // The error for a faulty component that it asks for.
  std::string refusal(const std::string& file, const std::string& reason) const;
};

class Catalog {
 public:
  // Bad settings do not throw: they are left in errors() and warnings().
  Catalog(Settings settings, const std::filesystem::path& installed);

  // Registers a component that is already in memory. A faulty one goes to skipped().
  void add(const Framework& framework, const ComponentFile& file, const void* symbol);

  const Params& params() const { return params_; }
  const std::deque<Component>& components() const { return components_; }
  const std::vector<Skipped>& skipped() const { return skipped_; }
  std::vector<std::string> names_in(const Framework& framework) const;
  const Filter& filter(const Framework& framework) const { return filters_.at(&framework); }

  bool verbose() const { return verbose_ != 0; }
  int peer_timeout() const { return static_cast<int>(peer_timeout_); }
  const Param& scratch_size() const { return *scratch_size_; }
  int64_t dataflow_high_water() const { return dataflow_high_water_; }
  static constexpr size_t kLeastHighWater = 1024;
  static constexpr size_t kMostHighWater = size_t{1} << 30U;

  std::vector<std::string> errors() const;  // each of these stops a job
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void load_folder(const std::filesystem::path& folder, const std::string& origin);
  void load_file(const ComponentFile& file);
  void skip(const Framework* framework, const ComponentFile& file, const std::string& reason);
  void read_filter(const Framework& framework);
  void check_named(const Framework& framework, const Filter& filter, const std::string& name);
  const Skipped* skipped_owner_of(const std::string& parameter) const;
  bool is_for_absent_component(const std::string& name) const;
  void warn_of_unknown_names();

  Params params_;
  std::deque<Library> libraries_;
  std::deque<Component> components_;
  std::vector<Skipped> skipped_;
  std::map<const Framework*, Filter> filters_;
  std::vector<std::string> errors_;
  std::vector<std::string> warnings_;
  int64_t verbose_ = 0;
  int64_t peer_timeout_ = 0;
  const Param* scratch_size_ = nullptr;
  int64_t dataflow_high_water_ = 0;
};

// Copies a table that starts with its version into a zero-filled one of ours. Throws if its major
// version differs or it is shorter than `least`.
void copy_table(void* ours, const systole_mca_version_t& expected, const void* theirs,
                size_t least);

}  // namespace systole
