#include "runtime/tools/oshrun/parameters.hpp"

#include <systole/private/launch.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "framework/base/component_list.hpp"
#include "framework/base/named_files.hpp"
#include "framework/util/text.hpp"
#include "framework/util/values.hpp"

namespace systole::oshrun {
namespace {

constexpr int kBasicPriority = 50;
constexpr int kPeerTimeout = 60;

}  // namespace

Parameters::Parameters(const Options& options) : paths_(Paths::of_program()) {
  Settings settings = Settings::gather(paths_.etc);
  for (const std::string_view prefix : {"SYSTOLE_MCA_", SYSTOLE_LAUNCH_ENV_MCA}) {
    for (const auto& [name, value] : options.variables) {
      if (name.starts_with(prefix)) settings.add_option(name.substr(prefix.size()), value);
    }
  }
  for (const Setting& setting : with_named_files(std::move(settings)).list) {
    values_[setting.name] = setting.value;
  }
}

bool Parameters::ask_for(const std::string& framework, const std::string& component) const {
  const ComponentList list =
      ComponentList::parse(values_.contains(framework) ? values_.at(framework) : "")
          .value_or(ComponentList());
  const auto allows = [&](const std::string& name) {
    return (std::ranges::count(list.names, name) != 0) != list.excludes && is_installed(name);
  };
  const auto priority = [&](const std::string& name, int otherwise) {
    return number(cat(framework, "_", name, "_priority"), otherwise);
  };
  if (!allows(component)) return false;
  if (!list.excludes || priority(component, INT_MIN) > priority("basic", kBasicPriority))
    return true;
  const bool ucx_serves = framework == "rma" || framework == "atomic" || framework == "channel";
  return !allows("basic") && !(ucx_serves && allows("ucx"));
}

std::chrono::seconds Parameters::peer_timeout() const {
  return std::chrono::seconds(
      std::clamp<int64_t>(number("base_peer_timeout", kPeerTimeout), 0, INT_MAX));
}

int64_t Parameters::number(const std::string& name, int64_t otherwise) const {
  return values_.contains(name) ? parse_integer(values_.at(name)).value_or(otherwise) : otherwise;
}

bool Parameters::is_installed(const std::string& component) const {
  return access((paths_.lib / "systole" / cat("mca_", component, ".so")).c_str(), F_OK) == 0;
}

}  // namespace systole::oshrun
