#include "framework/base/named_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "framework/util/text.hpp"

namespace systole {

Settings with_named_files(Settings settings) {
  std::vector<Setting>& list = settings.list;
  const auto names_files = [](const Setting& s) { return s.name == "base_param_files"; };
  const auto naming = std::find_if(list.rbegin(), list.rend(), names_files);
  if (naming == list.rend()) return settings;
  Settings named{.complaints = std::move(settings.complaints)};
  for (const std::string& path : split(naming->value, ":")) {
    if (access(path.c_str(), F_OK) == 0) {
      named.add_file(path);
    } else {
      named.complaints.push_back(cat("cannot read ", path, ", which base_param_files names (from ",
                                     naming->source, "): ", std::strerror(errno)));
    }
  }
  if (std::erase_if(named.list, names_files) != 0) {
    named.complaints.emplace_back("ignoring base_param_files in a file that it names");
  }
  const auto is_from_file = [](const Setting& s) { return s.source.starts_with("file "); };
  list.insert(std::ranges::find_if_not(list, is_from_file), named.list.begin(), named.list.end());
  settings.complaints = std::move(named.complaints);
  return settings;
}

}  // namespace systole
