#include "framework/boot/sockets.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "framework/util/text.hpp"

namespace systole::control {
namespace {

using namespace std::chrono_literals;

constexpr int kStream = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

void set(int fd, int level, int option, int value) {
  setsockopt(fd, level, option, &value, sizeof value);
}

// Binds or connects a new socket. -1 if that fails.
int open_socket(const std::string& host, uint16_t port, decltype(connect) join) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), cat(port).c_str(), &hints, &found) != 0) return -1;
  int fd = socket(found->ai_family, kStream, 0);
  if (found->ai_family == AF_INET6) set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  if (fd >= 0 && join(fd, found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)
    close(std::exchange(fd, -1));
  freeaddrinfo(found);
  return fd;
}

std::string framed(Letter letter) {
  letter.head.bytes = static_cast<uint32_t>(letter.text.size());
  return letter.text.insert(0, reinterpret_cast<const char*>(&letter.head), sizeof letter.head);
}

uint64_t random_token() {
  std::random_device source;
  return std::uniform_int_distribution<uint64_t>()(source);
}

}  // namespace

std::string own_hosts(const std::vector<std::string>& interfaces) {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) throw Error(cat("getifaddrs: ", std::strerror(errno)));
  std::vector<std::string> hosts;
  for (const ifaddrs* it = all; it != nullptr; it = it->ifa_next) {
    const bool is_wanted = interfaces.empty() ? (it->ifa_flags & IFF_LOOPBACK) == 0
                                              : std::ranges::count(interfaces, it->ifa_name) != 0;
    std::array<char, NI_MAXHOST> host{};
    // An address with a scope means nothing on another host.
    if (is_wanted && (it->ifa_flags & IFF_UP) != 0 && it->ifa_addr != nullptr &&
        getnameinfo(it->ifa_addr, sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0 &&
        std::strchr(host.data(), '%') == nullptr) {
      hosts.emplace_back(host.data());
    }
  }
  freeifaddrs(all);
  if (hosts.empty() && !interfaces.empty())
    throw Error(cat("this host has no address on base_interfaces (", join(interfaces, ","), ")"));
  return hosts.empty() ? "127.0.0.1" : join(hosts, " ");
}

Sockets::Sockets(int pe, bool loopback_only, std::chrono::seconds silence, Owner owner)
    : token(random_token()),
      job_token(token),
      pe_(pe),
      silence_(silence),
      owner_(std::move(owner)) {
  if (!loopback_only) listener_ = open_socket("::", 0, bind);
  if (listener_ < 0) listener_ = open_socket(loopback_only ? "127.0.0.1" : "0.0.0.0", 0, bind);
  sockaddr_in6 own{};  // both families have the port in the same place
  socklen_t size = sizeof own;
  if (listener_ < 0 || listen(listener_, SOMAXCONN) != 0 ||
      getsockname(listener_, reinterpret_cast<sockaddr*>(&own), &size) != 0) {
    throw Error(cat("cannot listen for the other PEs: ", std::strerror(errno)));
  }
  port_ = ntohs(own.sin6_port);
}

void Sockets::close_all() {
  for (Link& link : links_) {
    if (link.fd >= 0) close(std::exchange(link.fd, -1));
  }
  if (listener_ >= 0) close(std::exchange(listener_, -1));
}

void Sockets::send(int pe, Letter letter) {
  for (Link& link : links_) {
    if (!link.is_of_tree || link.peer != pe) continue;
    if (link.fd < 0) return;
    link.out += framed(std::move(letter));
    return write_to(link);
  }
  const auto [entry, is_new] = dials_.try_emplace(pe);
  entry->second.out += framed(std::move(letter));
  if (is_new) dial(pe, entry->second);
}

// All addresses at once, as some may lead nowhere, or to another host that has the same.
void Sockets::dial(int pe, Dial& call) {
  const Clock::time_point now = Clock::now();
  call.next_try = now + std::clamp<Clock::duration>((now - call.since) / 2, 20ms, 1s);
  const Address address = owner_.address_of(pe);
  for (const std::string& host : split(address.hosts, " ")) {
    const auto is_that = [&](const Link& it) {
      return it.fd >= 0 && it.peer == pe && it.host == host;
    };
    if (std::ranges::any_of(links_, is_that)) continue;
    if (const int fd = open_socket(host, address.port, connect); fd >= 0) {
      links_.push_back({.fd = fd,
                        .peer = pe,
                        .host = host,
                        .out = framed({{Kind::kHello, pe_, address.token, pe}})});
    }
  }
}

void Sockets::redial() {
  const Clock::time_point now = Clock::now();
  for (auto entry = dials_.begin(); entry != dials_.end();) {
    auto& [pe, call] = *entry;
    const bool gives_up = silence_ != 0s && now - call.since > silence_;
    if (gives_up && pe_ != 0 && pe == parent_of(pe_)) {
      const Address address = owner_.address_of(pe);
      owner_.lose(pe, cat("no TCP connection to its port ", address.port, " at ", address.hosts,
                          " could be made; see base_interfaces, and any firewall"));
    }
    if (!gives_up && now >= call.next_try) dial(pe, call);
    entry = gives_up ? dials_.erase(entry) : std::next(entry);
  }
}

std::vector<pollfd> Sockets::watched() const {
  std::vector<pollfd> all{{Clock::now() >= accept_from_ ? listener_ : -1, POLLIN, 0}};
  for (const Link& link : links_)
    all.push_back({link.fd, static_cast<short>(POLLIN | (link.out.empty() ? 0 : POLLOUT)), 0});
  return all;
}

// Links are only added between the two calls, and at the end.
void Sockets::serve(const std::vector<pollfd>& found) {
  auto link = links_.begin();
  for (size_t i = 1; i < found.size(); ++i, ++link) {
    if (link->fd >= 0 && (found[i].revents & ~POLLOUT) != 0) read_from(*link);
    if (link->fd >= 0 && found[i].revents != 0) write_to(*link);
  }
  links_.remove_if([](const Link& it) { return it.fd < 0 && !it.is_of_tree; });
  if (found[0].revents != 0) accept_calls();
  redial();
}

void Sockets::accept_calls() {
  for (int fd = 0; (fd = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;)
    links_.push_back({.fd = fd, .peer = -1});
  // Out of descriptors, until some of these callers have gone.
  if (errno != EAGAIN) accept_from_ = Clock::now() + 20ms;
}

void Sockets::write_to(Link& link) {
  const ssize_t sent =
      link.out.empty() ? 0 : ::send(link.fd, link.out.data(), link.out.size(), MSG_NOSIGNAL);
  // The next poll reports a failure, after whatever has come.
  if (sent > 0) link.out.erase(0, static_cast<size_t>(sent));
  if (link.out.empty() && link.is_open && !link.host.empty() && !link.is_of_tree) end(link, 0);
}

void Sockets::read_from(Link& link) {
  std::array<char, 16384> piece;
  const ssize_t bytes = recv(link.fd, piece.data(), piece.size(), 0);
  if (bytes < 0 && errno == EAGAIN) return;
  if (bytes <= 0) return end(link, bytes < 0 ? errno : 0);
  link.in.append(piece.data(), static_cast<size_t>(bytes));
  for (Head head{}; link.fd >= 0 && link.in.size() >= sizeof head;) {
    link.in.copy(reinterpret_cast<char*>(&head), sizeof head);
    if (!link.is_open && head.bytes != 0) return end(link, 0);
    if (link.in.size() - sizeof head < head.bytes) return;
    const Letter letter{head, link.in.substr(sizeof head, head.bytes)};
    link.in.erase(0, sizeof head + head.bytes);
    take(link, letter);
  }
}

void Sockets::take(Link& link, const Letter& letter) {
  const Head& head = letter.head;
  if (link.is_open) {
    if (head.kind == Kind::kArrive && !link.is_of_tree) keep(link);
    return owner_.read(letter);
  }
  if (link.host.empty()) {
    if (head.kind != Kind::kHello || head.until != pe_ ||
        (head.number != token && head.number != job_token)) {
      return end(link, 0);
    }
    link.peer = head.origin;
    link.out = framed({{Kind::kWelcome, pe_}});
  } else {
    if (head.kind != Kind::kWelcome || head.origin != link.peer || !dials_.contains(link.peer))
      return end(link, 0);
    link.out = std::move(dials_.extract(link.peer).mapped().out);
    if (pe_ != 0 && link.peer == parent_of(pe_)) keep(link);
    for (Link& other : links_) {
      if (&other != &link && other.peer == link.peer && !other.is_open && !other.host.empty())
        end(other, 0);
    }
  }
  link.is_open = true;
}

// The network's own heartbeats say more about a lost host, so they get to speak first.
void Sockets::keep(Link& link) const {
  link.is_of_tree = true;
  if (silence_ == 0s) return;
  const auto limit = std::min<std::chrono::seconds>(silence_ * 5 / 4 + 5s, 24h);
  set(link.fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set(link.fd, IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(limit / 8s) + 1);
  set(link.fd, IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(limit / 16s) + 1);
  set(link.fd, IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit / 1ms));
}

void Sockets::end(Link& link, int error) {
  if (link.fd < 0) return;
  close(std::exchange(link.fd, -1));
  if (link.is_of_tree)
    owner_.lose(link.peer,
                error == 0 || error == ECONNRESET || error == EPIPE ? "" : std::strerror(error));
}

}  // namespace systole::control
