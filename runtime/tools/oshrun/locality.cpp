#include "runtime/tools/oshrun/locality.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <strings.h>

#include <climits>
#include <memory>
#include <systole/mca/support/launcher.hpp>

#include "runtime/tools/oshrun/posix.hpp"

namespace systole::oshrun {
namespace {

bool is_own_address(const std::string& name) {
  // Listing the interfaces is slow, and a job may have many hosts.
  if (name.find(':') == std::string::npos &&
      name.find_first_not_of("0123456789.") != std::string::npos)
    return false;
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

}  // namespace

bool same_name(const std::string& a, const std::string& b) {
  const auto equal = [](const std::string& x, const std::string& y) {
    return strcasecmp(x.c_str(), y.c_str()) == 0;
  };
  return equal(a, b) || equal(a.substr(0, a.find('.')), b) || equal(a, b.substr(0, b.find('.')));
}

bool is_this_host(const std::string& name) {
  return same_name(name, "localhost") || same_name(name, support::launcher::host_name()) ||
         name == "::1" || is_own_address(name);
}

std::vector<Host> with_own_name(const Hosts& hosts) {
  std::vector<Host> all = hosts.all();
  for (Host& host : all) {
    if (is_this_host(host.name)) host.name = support::launcher::host_name();
  }
  return all;
}

std::optional<std::string> other_host(const Hosts& hosts) {
  for (const Host& host : hosts.all()) {
    if (!is_this_host(host.name)) return host.name;
  }
  return std::nullopt;
}

}  // namespace systole::oshrun
