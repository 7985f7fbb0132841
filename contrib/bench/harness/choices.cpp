#include "contrib/bench/harness/choices.hpp"

#include <systole/mca/size.h>

#include <algorithm>

namespace bench {

const char* const kChoicesHelp =
    "  --only NAME,...    these benchmarks or families; by default all\n"
    "  --sizes SIZE,...   sizes and ranges, such as 24,1k-4m; by default 8-16m\n"
    "  --step FACTOR      between the sizes of a range; by default 2\n"
    "  --buffers KIND     symmetric, private or both, the default\n"
    "  --threads N        in each PE; by default 1\n"
    "  --time MS          for each size of each benchmark; by default 50\n"
    "  --budget SECONDS   shorten those times, so as to end by then\n"
    "  --memory SIZE      the most that a PE takes for buffers\n"
    "  --rewrite          write to a collective's source before each call, within the time\n"
    "  --csv              print CSV instead of tables\n"
    "  --quiet            show no progress\n"
    "  --list             name the benchmarks\n"
    "  --help             print this text";

namespace {

using systole::support::Parts;

constexpr std::string_view kUnits = "kmg";
constexpr size_t kLargestSize = size_t{4} << 30U;

bool read_size(std::string_view text, size_t& bytes, size_t most) {
  bytes = static_cast<size_t>(systole_mca_parse_size(text.data(), text.size(), 0));
  return bytes != 0 && bytes <= most;
}

bool read_range(std::string_view text, std::pair<size_t, size_t>& range) {
  auto& [least, most] = range;
  const size_t dash = text.find('-');
  return read_size(text.substr(0, dash), least, kLargestSize) &&
         read_size(dash == std::string_view::npos ? text : text.substr(dash + 1), most,
                   kLargestSize) &&
         least <= most && (least | most) % sizeof(double) == 0;
}

}  // namespace

std::string size_text(size_t bytes) {
  size_t unit = 0;
  for (; unit < kUnits.size() && bytes != 0 && bytes % 1024 == 0; ++unit) bytes /= 1024;
  return unit == 0 ? std::to_string(bytes) : std::to_string(bytes) + kUnits[unit - 1];
}

std::vector<cli::Option> Choices::options() {
  const auto set_only = [this](std::string_view text) {
    for (const std::string& name : split(text, ",", Parts::kAsTheyAre)) only.push_back(name);
    return std::ranges::find(only, "") == only.end();
  };
  const auto set_sizes = [this](std::string_view text) {
    ranges.clear();
    return std::ranges::all_of(
        split(text, ",", Parts::kAsTheyAre),
        [this](const std::string& part) { return read_range(part, ranges.emplace_back()); });
  };
  const auto set_memory = [this](std::string_view text) {
    return read_size(text, memory, size_t{1} << 40U) && memory >= size_t{1} << 20U;
  };
  return {{"--only", "names that --list prints, joined by commas", set_only},
          {"--sizes", "multiples of 8 up to 4g and ranges of them, such as 24,1k-4m", set_sizes},
          cli::number("--step", step, 2, 1U << 30U),
          cli::choice("--buffers", buffers, {"symmetric", "private", "both"}),
          cli::number("--threads", threads, 1, 1024),
          cli::number("--time", milliseconds, 1, 3600000),
          cli::number("--budget", budget, 1, 1U << 30U),
          {"--memory", "a size from 1m to 1024g", set_memory},
          cli::toggle("--rewrite", rewrite),
          cli::toggle("--csv", csv),
          cli::toggle("--quiet", quiet),
          cli::toggle("--list", list)};
}

std::vector<size_t> Choices::sizes(uint64_t usual_step) const {
  std::vector<size_t> all;
  for (const auto& [least, most] : ranges) {
    for (size_t bytes = least; bytes < most; bytes *= step != 0 ? step : usual_step) {
      all.push_back(bytes);
    }
    all.push_back(most);
  }
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

Benchmarks Choices::among(const Benchmarks& all, std::string& mistake) const {
  std::vector<std::string> unknown = only;
  Benchmarks chosen;
  for (const Benchmark& each : all) {
    const auto names_it = [&](auto& name) { return name == each.name || name == each.family; };
    std::erase_if(unknown, names_it);
    if ((only.empty() || std::ranges::any_of(only, names_it)) &&
        (buffers == "both" || buffers == name_of(each.memory))) {
      chosen.push_back(each);
    }
  }
  if (!unknown.empty()) {
    mistake = "there is no benchmark or family '" + unknown.front() + "'; --list names them";
  } else if (chosen.empty()) {
    mistake = "none of these benchmarks takes " + buffers + " buffers";
  }
  return chosen;
}

}  // namespace bench
