#include "runtime/tools/oshrun/hosts.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <strings.h>

#include <climits>
#include <map>
#include <memory>

#include "runtime/tools/oshrun/text.hpp"

namespace systole::oshrun {
namespace {

Host parse_host(std::string_view text, const std::string& where) {
  // Several colons make an IPv6 address, not a count.
  const size_t colon = std::ranges::count(text, ':') == 1 ? text.find(':') : std::string::npos;
  Host host{.name = std::string(text.substr(0, colon)), .slots = std::nullopt};
  // A launcher puts the name on the command line of ssh.
  if (host.name.empty() || host.name.starts_with('-') ||
      host.name.find_first_of("=, \t\n") != std::string::npos) {
    throw Error(where + ": expected HOST or HOST:SLOTS, not " + quote(text));
  }
  if (colon != std::string::npos) {
    host.slots = parse_pe_count(text.substr(colon + 1), where + ": " + quote(text));
  }
  return host;
}

bool is_own_address(const std::string& name) {
  in_addr address{};
  if (inet_pton(AF_INET, name.c_str(), &address) == 1 &&
      ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET) {
    return true;
  }
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return false;
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr) continue;
    const socklen_t bytes =
        entry->ifa_addr->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
    std::array<char, NI_MAXHOST> text{};
    const int error =
        getnameinfo(entry->ifa_addr, bytes, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    if (error == 0 && name == text.data()) return true;
  }
  return false;
}

// A name without a domain matches the same name in any domain.
bool same_name(const std::string& a, const std::string& b) {
  const auto equal = [](const std::string& x, const std::string& y) {
    return strcasecmp(x.c_str(), y.c_str()) == 0;
  };
  return equal(a, b) || equal(a.substr(0, a.find('.')), b) || equal(a, b.substr(0, b.find('.')));
}

}  // namespace

std::vector<Host> parse_host_list(std::string_view list) {
  std::vector<Host> hosts;
  for (const std::string_view item : split(list, ",")) hosts.push_back(parse_host(item, "--host"));
  return hosts;
}

std::vector<Host> read_hostfile(const std::string& path) {
  const std::optional<std::string> content = read_file(path);
  if (!content) {
    const int error = errno;
    throw Error("cannot read the hostfile " + quote(path) + ": " + std::strerror(error));
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSlots = "slots=";
  std::string_view text = *content;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());

  std::vector<Host> hosts;
  int number = 0;
  for (const std::string_view line : split(text, "\n")) {
    const std::string where = path + ":" + std::to_string(++number);
    const std::vector<std::string_view> fields = words(line.substr(0, line.find('#')));
    if (fields.empty()) continue;
    Host host = parse_host(fields[0], where);
    for (size_t i = 1; i < fields.size(); ++i) {
      if (host.slots || !fields[i].starts_with(kSlots)) {
        throw Error(where + ": unexpected " + quote(fields[i]) +
                    "; a line is HOST, HOST:N or HOST slots=N");
      }
      host.slots = parse_pe_count(fields[i].substr(kSlots.size()), where + ": slots");
    }
    hosts.push_back(std::move(host));
  }
  if (hosts.empty()) throw Error("the hostfile " + quote(path) + " names no host");
  return hosts;
}

std::optional<std::string> other_host(const std::vector<Host>& hosts) {
  std::array<char, HOST_NAME_MAX + 1> own{};
  checked(gethostname(own.data(), own.size()), "get this host's name");
  for (const Host& host : hosts) {
    if (!same_name(host.name, "localhost") && !same_name(host.name, own.data()) &&
        host.name != "::1" && !is_own_address(host.name)) {
      return host.name;
    }
  }
  return std::nullopt;
}

std::optional<int> total_slots(const std::vector<Host>& hosts) {
  if (hosts.empty()) return std::nullopt;
  if (hosts.size() == 1) return hosts[0].slots;
  // Batch systems write a host's name once for each of its slots.
  int total = 0;
  for (const Host& host : hosts) {
    if (host.slots.value_or(1) > kMostPes - total) {
      throw Error("the hosts have more than " + std::to_string(kMostPes) + " slots");
    }
    total += host.slots.value_or(1);
  }
  return total;
}

std::vector<Host> merged(const std::vector<Host>& hosts) {
  total_slots(hosts);  // for its check
  std::vector<Host> result;
  std::map<std::string, size_t> index;
  for (const Host& host : hosts) {
    const auto [entry, is_new] = index.emplace(host.name, result.size());
    if (is_new) result.push_back({.name = host.name, .slots = 0});
    std::optional<int>& slots = result[entry->second].slots;
    slots = slots.value_or(0) + host.slots.value_or(1);
  }
  return result;
}

}  // namespace systole::oshrun
