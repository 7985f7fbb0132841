// The syntax of parameter values. Each parser returns nothing for text that it cannot take whole.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace systole {

std::optional<int64_t> parse_integer(std::string_view text);
std::optional<bool> parse_boolean(std::string_view text);

// What may follow the k, m, g or t of a size: only "b" or "ib", or, as OpenSHMEM asks, anything.
enum class AfterSuffix { kUnit, kAnything };

// A number of bytes such as 4096, 3.1M or .5g, rounded up.
std::optional<int64_t> parse_size(std::string_view text, AfterSuffix after = AfterSuffix::kUnit);

// Such as "3.1 MiB".
std::string size_text(size_t bytes);

}  // namespace systole
