// Passes descriptors between containers, where /proc/PID/fd is closed or names other processes.
//
// A server is a datagram socket with an abstract name, so it leaves no file, and needs no folder
// that the containers share. Every user can send to such a name. The server therefore answers only
// a process of its own user that knows its secret. Both are checked because a user namespace shows
// all unmapped users as one. The answer goes to a socket that comes with the question, and never to
// a name, which another process could take over.
#pragma once

#include <linux/filter.h>
#include <netinet/in.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>
#include <systole/private/descriptors.hpp>
#include <vector>

namespace systole::passing {

using Secret = std::array<uint32_t, 4>;

struct Address {
  uint64_t name;
  Secret secret;
};

struct Question {
  Secret secret;
  int32_t what;
  int32_t pe;
};

struct Answer {
  int error = 0;  // as in errno; EACCES if either end does not trust the other
  int value = 0;
  std::vector<Fd> files;
};

inline Fd new_socket() { return Fd(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)); }

namespace detail {

constexpr size_t kMostFiles = 32;

struct Reply {
  int32_t error;
  int32_t value;
};

struct Name {
  explicit Name(uint64_t name) {
    std::snprintf(&address.sun_path[1], kLetters + 1, "systole-%016llx",
                  static_cast<unsigned long long>(name));
  }
  static constexpr socklen_t kLetters = 24;
  static constexpr socklen_t kBytes = offsetof(sockaddr_un, sun_path) + 1 + kLetters;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
};

struct Envelope {
  Envelope(void* data, size_t bytes) : body{data, bytes} {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  iovec body;
  msghdr header{};
  alignas(cmsghdr)
      std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(kMostFiles * sizeof(int))> control{};
};

// The kernel then adds the sender's user and process to each message, as this process sees them.
inline bool want_senders(int socket) {
  const int on = 1;
  return setsockopt(socket, SOL_SOCKET, SO_PASSCRED, &on, sizeof on) == 0;
}

template <class Body>
bool send(int socket, Name* to, Body body, const std::vector<int>& files) {
  Envelope envelope(&body, sizeof body);
  msghdr& header = envelope.header;
  header.msg_name = to != nullptr ? &to->address : nullptr;
  header.msg_namelen = to != nullptr ? Name::kBytes : 0;
  const size_t bytes = std::min(files.size(), kMostFiles) * sizeof(int);
  header.msg_controllen = bytes != 0 ? CMSG_SPACE(bytes) : 0;
  if (cmsghdr* part = CMSG_FIRSTHDR(&header)) {
    part->cmsg_len = CMSG_LEN(bytes);
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(part), files.data(), bytes);
  }
  return sendmsg(socket, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

template <class Body>
struct Received {
  Body body{};
  bool is_whole = false;
  bool lost_files = false;
  ucred sender{.pid = 0, .uid = ~uid_t{0}, .gid = 0};
  std::vector<Fd> files;
};

template <class Body>
std::optional<Received<Body>> receive(int socket) {
  Received<Body> got;
  Envelope envelope(&got.body, sizeof got.body);
  msghdr& header = envelope.header;
  const ssize_t bytes = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC | MSG_TRUNC);
  if (bytes < 0) return std::nullopt;
  got.is_whole = bytes == sizeof got.body;
  got.lost_files = (header.msg_flags & MSG_CTRUNC) != 0;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS)
      std::memcpy(&got.sender, CMSG_DATA(part), sizeof got.sender);
    for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
         at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(part) + at, sizeof fd);
      got.files.emplace_back(fd);
    }
  }
  return got;
}

// A full queue, or too many of this user's descriptors on their way.
inline bool will_pass(int error) { return error == EAGAIN || error == ETOOMANYREFS; }

}  // namespace detail

// A question that may be answered.
class Request {
 public:
  Request(const Question& question, pid_t process, Fd back)
      : question_(question), process_(process), back_(std::move(back)) {}

  const Question& question() const { return question_; }
  pid_t process() const { return process_; }

  // Never blocks. False if the asker is gone, or has been told to ask again.
  bool answer(int value, const std::vector<int>& files = {}) const {
    if (detail::send(back_.get(), nullptr, detail::Reply{0, value}, files)) return true;
    refuse(errno);
    return false;
  }
  void refuse(int error) const { detail::send(back_.get(), nullptr, detail::Reply{error, 0}, {}); }

 private:
  Question question_;
  pid_t process_;
  Fd back_;
};

class Server {
 public:
  // Takes a new socket, and is reached in the network namespace where that was made. Null, with
  // the reason in errno, if it fails.
  static std::unique_ptr<Server> open(Fd socket) {
    Address address{};
    if (!socket || getrandom(&address, sizeof address, 0) != sizeof address) return nullptr;
    const detail::Name name(address.name);
    const auto* place = reinterpret_cast<const sockaddr*>(&name.address);
    if (!detail::want_senders(socket.get()) || bind(socket.get(), place, detail::Name::kBytes) != 0)
      return nullptr;
    return std::unique_ptr<Server>(new Server(std::move(socket), address));
  }

  const Address& address() const { return address_; }
  int fd() const { return socket_.get(); }

  // For a server that lives long: where it can, the kernel then drops what lacks the secret, so
  // that strangers can neither fill the queue nor keep the owner busy.
  void ignore_strangers() const {
    std::vector<sock_filter> code;
    for (uint32_t word = 0; word < address_.secret.size(); ++word) {
      code.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, word * 4});
      code.push_back({BPF_JMP | BPF_JEQ | BPF_K, 1, 0, ntohl(address_.secret[word])});
      code.push_back({BPF_RET | BPF_K, 0, 0, 0});
    }
    code.push_back({BPF_RET | BPF_K, 0, 0, UINT32_MAX});
    const sock_fprog filter{static_cast<uint16_t>(code.size()), code.data()};
    setsockopt(fd(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
  }

  // Calls handle(Request) for those that have come. Never blocks.
  template <class Handle>
  void serve(const Handle& handle) const {
    constexpr int kMostAtOnce = 64;
    for (int count = 0; count < kMostAtOnce; ++count) {
      auto got = detail::receive<Question>(fd());
      if (!got) return;
      if (!got->is_whole || got->body.secret != address_.secret || got->files.size() != 1) continue;
      const Request request(got->body, got->sender.pid, std::move(got->files[0]));
      got->sender.uid == getuid() ? handle(request) : request.refuse(EACCES);
    }
  }

 private:
  Server(Fd socket, const Address& address) : socket_(std::move(socket)), address_(address) {}

  Fd socket_;
  Address address_;
};

// `through` is any datagram socket of the server's network namespace. wait(fd) should return when
// that is readable, and soon if it is -1. The error is EPIPE if the server drops the question.
template <class Wait>
Answer ask(int through, const Address& server, int what, int pe, const Wait& wait) {
  const auto failure = [](int error) { return Answer{.error = error, .value = 0, .files = {}}; };
  for (detail::Name name(server.name);; wait(-1)) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
      return failure(errno);
    const Fd mine(ends[0]);
    if (const Fd theirs(ends[1]);
        !detail::want_senders(mine.get()) ||
        !detail::send(through, &name, Question{server.secret, what, pe}, {theirs.get()})) {
      if (detail::will_pass(errno)) continue;
      return failure(errno);
    }
    std::optional<detail::Received<detail::Reply>> got;
    while (!(got = detail::receive<detail::Reply>(mine.get()))) {
      if (errno != EAGAIN) return failure(errno);
      wait(mine.get());
    }
    if (!got->is_whole) return failure(EPIPE);
    if (got->lost_files) return failure(EMFILE);
    if (got->body.error == 0 && got->sender.uid != getuid()) return failure(EACCES);
    if (!detail::will_pass(got->body.error))
      return {got->body.error, got->body.value, std::move(got->files)};
  }
}

}  // namespace systole::passing
