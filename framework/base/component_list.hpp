// The value of a parameter such as rma: "a,b" allows only these components, "^a,b" all but these.
#pragma once

#include <optional>

#include "framework/util/text.hpp"

namespace systole {

struct ComponentList {
  bool excludes = true;
  std::vector<std::string> names;  // in lower case

  // Nothing if a '^' is out of place.
  static std::optional<ComponentList> parse(std::string_view text) {
    text = trim(text);
    const bool negated = text.starts_with('^');
    if (negated) text.remove_prefix(1);
    if (text.find('^') != std::string_view::npos) return std::nullopt;
    std::vector<std::string> listed = split(lower(text), ",");
    return ComponentList{.excludes = negated || listed.empty(), .names = std::move(listed)};
  }
};

}  // namespace systole
