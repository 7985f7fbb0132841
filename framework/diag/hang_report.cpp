#include "framework/diag/hang_report.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "framework/util/text.hpp"

namespace systole {
namespace {

// ASCII's unit, record and group separators.
constexpr char kEndOfField = '\x1f';
constexpr char kEndOfEntry = '\x1e';
constexpr char kSighting = '\x1d';  // then a digit for the activity, and the PE

constexpr const char* kNoWait = "no wait";
// Where each PE waits for a peer of its own, a large job would have a row for each.
constexpr int kMostRowsOfOneFunction = 32;
constexpr size_t kWidestColumn = 32;

struct Run {
  int first;
  int step;
  int last;
};

std::vector<Run> runs_of(const std::vector<int>& pes) {
  std::vector<Run> runs;
  for (size_t i = 0; i < pes.size();) {
    const int step = i + 1 < pes.size() ? pes[i + 1] - pes[i] : 1;
    size_t end = i + 1;
    while (end < pes.size() && pes[end] - pes[end - 1] == step) ++end;
    if (step != 1 && end - i < 6) end = i + 1;
    runs.push_back({pes[i], step, pes[end - 1]});
    i = end;
  }
  return runs;
}

// Names come from users, and must neither split an answer nor steer a terminal.
std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' && c != '\n'; }, '?');
  return result;
}

// Takes the text up to the separator or, as in an answer that was cut short, up to the end.
std::string take_until(std::string_view& rest, char separator) {
  std::string field(rest.substr(0, rest.find(separator)));
  rest.remove_prefix(std::min(field.size() + 1, rest.size()));
  return field;
}

class HangTable {
 public:
  HangTable(const std::vector<std::string>& answers, int first_pe) {
    std::map<int, std::string> sightings;
    const auto each_entry = [](std::string_view answer, const auto& visit) {
      while (!answer.empty()) visit(take_until(answer, kEndOfEntry));
    };
    for (const std::string& answer : answers) {
      each_entry(answer, [&](const std::string& entry) {
        if (entry.size() < 3 || entry[0] != kSighting) return;
        sightings[std::stoi(entry.substr(2))] =
            hang_entry(static_cast<systole_boot_activity_t>(entry[1] - '0'));
      });
    }
    const std::string silence =
        hang_entry("no answer", {"stopped, out of reach, or outside the library"});
    for (int pe = first_pe; const std::string& answer : answers) {
      each_entry(answer.empty() ? sightings.try_emplace(pe, silence).first->second : answer,
                 [&](const std::string& entry) {
                   if (!entry.starts_with(kSighting)) add(pe, entry);
                 });
      ++pe;
    }
  }

  std::string text() const {
    std::vector<std::array<std::string, 3>> lines = {{"PEs", "waiting in", ""}};
    std::map<std::string, int> shown;
    std::map<std::string, std::set<int>> left_out;
    for (const Row* row : order_) {
      const auto& [function, what, group] = row->first;
      const std::vector<int> pes(row->second.pes.begin(), row->second.pes.end());
      if (++shown[function] > kMostRowsOfOneFunction) {
        left_out[function].insert(pes.begin(), pes.end());
      } else {
        lines.push_back({numbers_text(pes), function, what + absentees(row->second, group)});
      }
    }
    for (const auto& [function, pes] : left_out) {
      lines.push_back({numbers_text({pes.begin(), pes.end()}), function, "(not shown one by one)"});
    }
    return lay_out(lines);
  }

 private:
  struct Waiters {
    std::set<int> pes;
    // Most give the same list. It is not kept by group, because teams that have no PE in common,
    // such as the rows of a split, may give their groups the same name.
    std::set<std::string> needed;
  };
  // By function, text and group.
  using Rows = std::map<std::tuple<std::string, std::string, std::string>, Waiters>;
  using Row = Rows::value_type;

  void add(int pe, std::string_view entry) {
    const std::string function = take_until(entry, kEndOfField);
    const std::string group = take_until(entry, kEndOfField);
    const std::string needed = take_until(entry, kEndOfField);
    present_[group].insert(pe);
    const auto [row, is_new] = rows_.try_emplace({function, std::string(entry), group});
    if (is_new) order_.push_back(&*row);
    row->second.pes.insert(pe);
    row->second.needed.insert(needed);
  }

  std::string absentees(const Waiters& waiters, const std::string& group) const {
    const std::set<int>& present = present_.at(group);
    std::set<int> absent;
    for (const std::string& list : waiters.needed) {
      const std::vector<std::string> numbers = split(list, " ");
      for (size_t i = 0; i + 2 < numbers.size(); i += 3) {
        const int step = std::max(std::stoi(numbers[i + 1]), 1);
        for (int pe = std::stoi(numbers[i]), last = std::stoi(numbers[i + 2]); pe <= last;
             pe += step) {
          if (!present.contains(pe)) absent.insert(pe);
        }
      }
    }
    return absent.empty() ? "" : "; never arrived: " + pes_text({absent.begin(), absent.end()});
  }

  static std::string lay_out(const std::vector<std::array<std::string, 3>>& lines) {
    std::array<size_t, 2> widths{};
    for (const auto& line : lines) {
      for (size_t i = 0; i < widths.size(); ++i) {
        widths.at(i) = std::max(widths.at(i), std::min(line.at(i).size(), kWidestColumn));
      }
    }
    std::vector<std::string> all;
    for (auto [pes, function, what] : lines) {
      pes.resize(std::max(pes.size(), widths[0]), ' ');
      function.resize(std::max(function.size(), widths[1]), ' ');
      std::string_view rest = what;
      all.push_back(cat("  ", trim(cat(pes, "  ", function, "  ", take_until(rest, '\n')))));
      while (!rest.empty()) all.push_back(std::string(widths[0] + 6, ' ') + take_until(rest, '\n'));
    }
    return join(all, "\n");
  }

  Rows rows_;
  std::vector<const Row*> order_;                 // by their first PE
  std::map<std::string, std::set<int>> present_;  // by group
};

}  // namespace

std::string numbers_text(const std::vector<int>& pes) {
  std::vector<std::string> parts;
  for (const auto& [first, step, last] : runs_of(pes)) {
    parts.push_back(first == last ? cat(first)
                    : step == 1   ? cat(first, "-", last)
                                  : cat(first, ",", first + step, ",...,", last));
  }
  return join(parts, ",");
}

std::string pes_text(const std::vector<int>& pes) {
  return cat(pes.size() == 1 ? "PE " : "PEs ", numbers_text(pes));
}

std::string hang_entry(std::string_view function, const Description& description) {
  std::vector<int> needed = description.needed;
  std::ranges::sort(needed);
  std::string entry = printable(function) + kEndOfField + cat(description.group_id) + kEndOfField;
  for (const Run& run : runs_of(needed)) entry += cat(run.first, " ", run.step, " ", run.last, " ");
  return entry + kEndOfField + printable(description.text) + kEndOfEntry;
}

std::string hang_entry(systole_boot_activity_t activity) {
  switch (activity) {
    case SYSTOLE_BOOT_UNSEEN: return hang_entry(kNoWait, {"has not called shmem_init"});
    case SYSTOLE_BOOT_COMPUTING: return hang_entry(kNoWait, {"computing outside the library"});
    case SYSTOLE_BOOT_SLEEPING:
      return hang_entry(kNoWait, {"asleep or blocked outside the library"});
    case SYSTOLE_BOOT_STOPPED: return hang_entry(kNoWait, {"stopped by a signal or a debugger"});
    case SYSTOLE_BOOT_GONE: return hang_entry(kNoWait, {"has exited"});
  }
  return {};
}

std::string hang_sighting(int pe, systole_boot_activity_t activity) {
  return kSighting + cat(activity, pe) + kEndOfEntry;
}

std::string hang_report(const std::vector<std::string>& answers, int first_pe) {
  return HangTable(answers, first_pe).text();
}

}  // namespace systole
