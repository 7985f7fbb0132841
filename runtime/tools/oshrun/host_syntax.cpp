#include "runtime/tools/oshrun/host_syntax.hpp"

#include <arpa/inet.h>

#include "framework/util/text.hpp"
#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

constexpr size_t kMostHostfileBytes = size_t{64} << 20U;
constexpr size_t kMostNameBytes = 255;
// These two bound the work for each name that a pattern stands for.
constexpr int kMostBrackets = 4;
constexpr size_t kMostRangeBytes = 40;
constexpr int kMostPort = 65535;
constexpr size_t kNowhere = std::string_view::npos;

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

// A launcher puts the word on the command line of ssh.
bool is_plain_word(std::string_view word) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  return !word.empty() && word.size() <= kMostNameBytes && !word.starts_with('-') &&
         std::ranges::all_of(word, is_plain);
}

bool is_host_name(std::string_view name) {
  // A number is a count that lost its host, as in "a,4".
  if (is_plain_word(name)) return !is_digits(name);
  const size_t zone = name.find('%');
  const std::string text(name.substr(0, zone));
  in6_addr address{};
  return text.find('\0') == kNowhere && inet_pton(AF_INET6, text.c_str(), &address) == 1 &&
         (zone == kNowhere || is_plain_word(name.substr(zone + 1)));
}

[[noreturn]] void refuse_host(std::string_view text) {
  throw Error("expected HOST or HOST:SLOTS, not " + quote(excerpt(text)));
}

// Removes and returns what comes before the first separator that is outside brackets, or all.
std::string_view take_item(std::string_view& rest, std::string_view separators) {
  size_t end = 0;
  for (bool inside = false; end < rest.size(); ++end) {
    if (!inside && separators.find(rest[end]) != kNowhere) break;
    inside = rest[end] == '[' || (inside && rest[end] != ']');
  }
  const std::string_view item = rest.substr(0, end);
  rest = trim(rest.substr(std::min(end + 1, rest.size())));
  return trim(item);
}

// Adds a host for each name that Slurm's notation stands for, such as "r[1-2]n[01-16,20]".
// `host.name` holds what is already expanded, and `others` counts the names that it stands among.
void add_expanded(Hosts& hosts, Host host, std::string_view rest, int64_t others = 1) {
  const size_t open = rest.find('[');
  host.name += rest.substr(0, open);
  if (open == kNowhere) {
    if (host.name.size() > kMostNameBytes) {
      throw Error(
          cat("the name ", quote(excerpt(host.name)), " has more than ", kMostNameBytes, " bytes"));
    }
    if (!is_host_name(host.name)) refuse_host(host.name);
    hosts.add(host);
    return;
  }
  const size_t close = rest.find(']', open);
  if (close == kNowhere) refuse_host(host.name + std::string(rest.substr(open)));

  const std::string stem = host.name;
  std::string_view ranges = rest.substr(open + 1, close - open - 1);
  do {
    const std::string_view range = take_item(ranges, ",");
    const std::string_view from = range.substr(0, range.find('-'));
    const std::string_view to = from == range ? from : range.substr(from.size() + 1);
    const int64_t first = is_digits(from) ? parse_integer(from).value_or(-1) : -1;
    const int64_t last = is_digits(to) ? parse_integer(to).value_or(-1) : -1;
    if (first < 0 || last < first || range.size() > kMostRangeBytes) {
      throw Error("expected a range such as 1-16 or 007, not " + quote(excerpt(range)));
    }
    if (last - first >= hosts.limits().hosts / others) {
      throw Error(
          cat("the range ", excerpt(range), " makes more than ", hosts.limits().hosts, " hosts"));
    }
    for (int64_t i = 0; i <= last - first; ++i) {
      const std::string digits = cat(first + i);
      host.name = stem;
      host.name.append(from.size() - std::min(from.size(), digits.size()), '0').append(digits);
      add_expanded(hosts, host, rest.substr(close + 1), others * (last - first + 1));
    }
  } while (!ranges.empty());
}

// [USER@]NAME[:SLOTS]. The name is left as it is.
Host parse_host(std::string_view text, const HostLimits& limits) {
  Host host;
  std::string_view name = text;
  if (const size_t at = name.find('@'); at != kNowhere) {
    host.user = name.substr(0, at);
    if (!is_plain_word(host.user)) refuse_host(text);
    name.remove_prefix(at + 1);
  }
  // Several colons make an IPv6 address, not a count.
  if (std::ranges::count(name, ':') == 1) {
    const size_t colon = name.find(':');
    host.slots = parse_count(name.substr(colon + 1), quote(excerpt(text)), 1, limits.slots_of_one);
    host.is_counted = true;
    name = name.substr(0, colon);
  }
  if (name.empty()) refuse_host(text);
  if (std::ranges::count(name, '[') > kMostBrackets) {
    throw Error(cat(quote(excerpt(name)), " has more than ", kMostBrackets, " pairs of brackets"));
  }
  host.name = name;
  return host;
}

void add_host(Hosts& hosts, Host host) {
  // Open MPI's way to keep PEs off a host, such as the one that starts the job.
  if (host.slots == 0) return;
  const std::string pattern = std::exchange(host.name, {});
  add_expanded(hosts, std::move(host), pattern);
}

void add_hostfile_line(Hosts& hosts, std::string_view line) {
  const int most = hosts.limits().slots_of_one;
  Host host = parse_host(take_item(line, " \t"), hosts.limits());
  while (!line.empty()) {
    const std::string_view field = line;
    const std::string key = lower(take_item(line, "="));
    const std::string_view value = take_item(line, " \t");
    if (key == "slots" && !host.is_counted) {
      host.slots = parse_count(value, key, 0, most);
      host.is_counted = true;
    } else if ((key == "max_slots" || key == "max-slots") && !host.max_slots) {
      host.max_slots = parse_count(value, key, 0, most);
    } else if (key == "port" && !host.port) {
      host.port = parse_count(value, key, 1, kMostPort);
    } else {
      throw Error("unexpected " + quote(excerpt(field)) +
                  "; a line is HOST, HOST:N or HOST slots=N, with max_slots=N or port=N if needed");
    }
  }
  if (host.max_slots && !host.is_counted) {
    host.slots = *host.max_slots;
    host.is_counted = true;
  }
  add_host(hosts, std::move(host));
}

// Visits each series of equal numbers, with its length.
void each_run(const std::vector<int>& numbers, const auto& visit) {
  for (auto first = numbers.begin(); first != numbers.end();) {
    const auto last = std::find_if(first, numbers.end(), [&](int each) { return each != *first; });
    visit(*first, last - first);
    first = last;
  }
}

}  // namespace

void add_host_list(Hosts& hosts, std::string_view list, const std::string& place) {
  try {
    do {
      add_host(hosts, parse_host(take_item(list, ","), hosts.limits()));
    } while (!list.empty());
  } catch (const Error& error) {
    throw Error(cat(place, ": ", error.what()));
  }
}

void add_hostfile_text(Hosts& hosts, std::string_view text, const std::string& path) {
  const int before = hosts.slots();
  each_line(text, [&](int number, std::string_view line) {
    try {
      add_hostfile_line(hosts, line.substr(0, line.find('#')));
    } catch (const Error& error) {
      throw Error(cat(path, ":", number, ": ", error.what()));
    }
  });
  if (hosts.slots() == before)
    throw Error("the hostfile " + quote(path) + " names no host with a slot");
}

std::string hostfile_text(const std::string& path) {
  try {
    return read_text_file(path, kMostHostfileBytes, Pipes::kRead);
  } catch (const systole::Error& error) {
    throw Error(cat("cannot read the hostfile ", quote(path), ": ", error.what()));
  }
}

void read_hostfile(Hosts& hosts, const std::string& path) {
  add_hostfile_text(hosts, hostfile_text(path), path);
}

std::vector<int> parse_slurm_counts(std::string_view list, const HostLimits& limits) {
  std::vector<int> counts;
  for (const std::string_view item : split(list, ",", Parts::kAsTheyAre)) {
    const size_t times = item.ends_with(')') ? item.find("(x") : kNowhere;
    const int64_t count = parse_integer(item.substr(0, times)).value_or(0);
    const int64_t nodes =
        times == kNowhere
            ? 1
            : parse_integer(item.substr(times + 2, item.size() - times - 3)).value_or(0);
    if (count < 1 || count > limits.slots_of_one || nodes < 1 ||
        nodes > limits.hosts - std::ssize(counts)) {
      return {};
    }
    counts.insert(counts.end(), static_cast<size_t>(nodes), static_cast<int>(count));
  }
  return counts;
}

std::optional<std::string> open_mpi_host_list(const std::vector<Host>& hosts) {
  std::string list;
  for (const Host& host : hosts) {
    list += cat(list.empty() ? "" : ",", host.name, ":", host.slots);
    if (list.size() > kMostListBytes || !is_plain_word(host.name) || !host.user.empty() ||
        host.port) {
      return std::nullopt;
    }
  }
  return list;
}

std::string open_mpi_hostfile(const std::vector<Host>& hosts) {
  std::string text;
  for (const Host& host : hosts) {
    text += cat(host.user, host.user.empty() ? "" : "@", host.name, " slots=", host.slots,
                host.port ? cat(" port=", *host.port) : "", "\n");
  }
  return text;
}

std::string host_sequence(const std::vector<Host>& hosts, const std::vector<int>& host_of_pe,
                          char separator) {
  std::string text;
  for (const int host : host_of_pe) text.append(hosts[host].name).push_back(separator);
  if (separator != '\n') text.pop_back();
  return text;
}

std::string slurm_hostfile(const std::vector<Host>& hosts, const std::vector<int>& host_of_pe) {
  std::string text;
  each_run(host_of_pe, [&](int host, auto pes) { text += cat(hosts[host].name, "*", pes, "\n"); });
  return text;
}

std::string hydra_hostfile(const std::vector<Host>& hosts, const std::vector<int>& host_of_pe) {
  std::string text;
  each_run(host_of_pe, [&](int index, auto pes) {
    const Host& host = hosts[index];
    if (host.port || !is_plain_word(host.name)) {
      throw Error("Hydra takes no port and no IPv6 address; give " + quote(host.name) +
                  " an entry in ~/.ssh/config");
    }
    text += cat(host.name, ":", pes, host.user.empty() ? "" : " user=", host.user, "\n");
  });
  return text;
}

}  // namespace systole::oshrun
