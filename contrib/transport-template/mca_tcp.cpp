// A transport over TCP, as an adapter of Systole's network engine. The engine makes rma, atomic and
// channel modules of it; this file only moves messages.
//
// Each socket carries frames in one direction: a Sender writes to the socket that it connected, and
// a Receiver reads from one that its worker accepted. No call blocks.
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <list>
#include <system_error>
#include <systole/mca/support/engine.hpp>
#include <utility>

namespace {

namespace engine = systole::engine;
using engine::Framework;
using systole::support::cat;
using systole::support::Error;
using systole::support::services;

// No static object may have a destructor: the implicit finalize would come after it.
const char* interface_name = "";

// What a worker publishes. Only the job's PEs learn the key, so it tells them from strangers.
struct Address {
  sockaddr_in socket;
  uint64_t key;
};

// A frame is a header, a message and perhaps a body.
struct Header {
  uint64_t key;  // the receiver's
  uint64_t message_bytes;
  uint64_t body_bytes;
};

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::string last_error() { return std::generic_category().message(errno); }
bool should_retry() { return errno == EAGAIN || errno == EINTR; }

// The engine catches the exception, and ends the job with its text.
int check(int result, const char* action) {
  if (result >= 0) return result;
  const std::string why = last_error();
  throw Error(cat("tcp: cannot ", action, ": ", why));
}

int new_socket() { return check(socket(AF_INET, SOCK_STREAM | kSocketFlags, 0), "open a socket"); }

// A socket in its worker's epoll set. The worker calls `handle` when it has an event.
class Socket : engine::Pinned {
 public:
  Socket(int fd, int epoll, std::function<void(uint32_t events)> handler)
      : handle(std::move(handler)), fd_(fd), epoll_(epoll) {
    check(epoll_ctl(epoll_, EPOLL_CTL_ADD, fd_, &event_), "watch a socket");
  }
  ~Socket() { close(); }

  int fd() const { return fd_; }
  bool is_open() const { return fd_ >= 0; }

  void watch(uint32_t events) {
    if (event_.events == events) return;
    event_.events = events;
    check(epoll_ctl(epoll_, EPOLL_CTL_MOD, fd_, &event_), "watch a socket");
  }

  void close() {
    if (!is_open()) return;
    // Closing alone would leave it in the set while a child of the program has a copy.
    epoll_ctl(epoll_, EPOLL_CTL_DEL, fd_, nullptr);
    ::close(std::exchange(fd_, -1));
  }

  const std::function<void(uint32_t events)> handle;

 private:
  int fd_;
  const int epoll_;
  epoll_event event_{EPOLLIN, {.ptr = this}};
};

class Sender final : public engine::Connection {
 public:
  Sender(int epoll, const Address& to, engine::Peer& peer)
      : key_(to.key),
        peer_(peer),
        socket_(new_socket(), epoll, [this](uint32_t events) { handle(events); }) {
    const int on = 1;  // the engine has already aggregated what can wait
    check(setsockopt(socket_.fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "set TCP_NODELAY");
    const auto* name = reinterpret_cast<const sockaddr*>(&to.socket);
    if (connect(socket_.fd(), name, sizeof to.socket) != 0 && errno != EINPROGRESS)
      fail(last_error());
  }
  ~Sender() override { cancel("the connection was closed"); }

  void send(std::string_view message, engine::Operation& operation) override {
    send_large(message, {}, operation);
  }

  // Nothing is copied: the buffers are ours until the operation finishes.
  void send_large(std::string_view head, std::string_view body,
                  engine::Operation& operation) override {
    if (!socket_.is_open()) return operation.finish(failure_.c_str());
    queue_.push_back({{key_, head.size(), body.size()}, head, body, &operation});
    if (queue_.size() == 1) write();
  }

 private:
  struct Frame {
    Header header;
    std::string_view message, body;
    engine::Operation* operation;
  };

  // The other end never writes, so any event but room to write means that the connection is over.
  void handle(uint32_t events) {
    if (events == EPOLLOUT) return write();
    char byte = 0;
    fail(recv(socket_.fd(), &byte, 1, 0) < 0 ? last_error() : "the other end closed it");
  }

  void write() {
    while (!queue_.empty()) {
      const Frame& frame = queue_.front();
      const std::string_view header(reinterpret_cast<const char*>(&frame.header), sizeof(Header));
      std::array<iovec, 3> pieces{};
      msghdr rest{.msg_iov = pieces.data()};
      size_t skip = written_;
      for (const std::string_view part : {header, frame.message, frame.body}) {
        const size_t done = std::min(skip, part.size());
        pieces[rest.msg_iovlen++] = {const_cast<char*>(part.data()) + done, part.size() - done};
        skip -= done;
      }
      // MSG_NOSIGNAL: a dead peer must not kill the program with SIGPIPE.
      const ssize_t bytes = sendmsg(socket_.fd(), &rest, MSG_NOSIGNAL);
      if (bytes < 0) return should_retry() ? socket_.watch(EPOLLIN | EPOLLOUT) : fail(last_error());
      written_ += static_cast<size_t>(bytes);
      if (written_ == header.size() + frame.message.size() + frame.body.size()) finish_first();
    }
    socket_.watch(EPOLLIN);
  }

  void finish_first(const char* error = nullptr) {
    engine::Operation* operation = queue_.front().operation;
    queue_.pop_front();
    written_ = 0;
    operation->finish(error);
  }

  void cancel(const char* why) {
    while (!queue_.empty()) finish_first(why);
  }

  // The engine decides whether to connect again or to end the job.
  void fail(std::string why) {
    failure_ = std::move(why);
    socket_.close();
    cancel(failure_.c_str());
    peer_.lose(failure_);
  }

  const uint64_t key_;
  engine::Peer& peer_;
  Socket socket_;
  std::string failure_;
  std::deque<Frame> queue_;
  size_t written_ = 0;  // of the first frame
};

class Receiver {
 public:
  Receiver(int fd, int epoll, uint64_t key, engine::Inbox& inbox)
      : key_(key), inbox_(inbox), socket_(fd, epoll, [this](uint32_t) { read(); }) {
    expect_header();
  }
  ~Receiver() { hang_up(); }

  bool is_closed() const { return !socket_.is_open(); }

  // The body is next in the stream, and goes straight to its destination.
  void fetch(std::span<char> dest, engine::Operation& operation) {
    if (dest.size() != header_.body_bytes) throw Error("tcp: a body is not of the announced size");
    fetching_ = &operation;
    expect(Part::kBody, dest);
  }

 private:
  enum class Part { kHeader, kMessage, kBody };

  void expect(Part part, std::span<char> room) {
    part_ = part;
    room_ = room;
  }
  void expect_header() {
    expect(Part::kHeader, {reinterpret_cast<char*>(&header_), sizeof header_});
  }

  // It stops at the end of a frame, so that a busy peer cannot starve the others.
  void read() {
    while (!room_.empty()) {
      const ssize_t bytes = recv(socket_.fd(), room_.data(), room_.size(), 0);
      if (bytes < 0 && should_retry()) return;
      if (bytes <= 0) return hang_up();
      room_ = room_.subspan(static_cast<size_t>(bytes));
      if (!room_.empty()) return;
      take_part();
      if (part_ == Part::kHeader) return;
    }
  }

  void take_part() {
    switch (part_) {
      case Part::kHeader:
        if (header_.key != key_) return hang_up();
        if (header_.message_bytes == 0 || header_.message_bytes > engine::kLargestMessage)
          throw Error(cat("tcp: a frame announces a message of ", header_.message_bytes, " bytes"));
        message_.resize(header_.message_bytes);
        return expect(Part::kMessage, message_);
      case Part::kMessage:
        // With a body, there is no room to read into until the engine has called fetch.
        if (header_.body_bytes != 0) return inbox_.arrive(message_, this);
        expect_header();
        return inbox_.arrive(message_);
      case Part::kBody: expect_header(); return std::exchange(fetching_, nullptr)->finish();
    }
  }

  // If that was a PE, the Sender in the other direction reports its loss.
  void hang_up() {
    socket_.close();
    if (fetching_ != nullptr) std::exchange(fetching_, nullptr)->finish("a body was cut short");
  }

  const uint64_t key_;
  engine::Inbox& inbox_;
  Socket socket_;
  Part part_{};
  std::span<char> room_;  // for what is missing of that part
  Header header_{};
  std::string message_;
  engine::Operation* fetching_ = nullptr;
};

// A listening socket, and the epoll set of all the sockets that belong with it.
class Worker final : public engine::Worker {
 public:
  Worker(engine::Inbox& inbox, in_addr host) : inbox_(inbox) {
    address_.socket = {.sin_family = AF_INET, .sin_addr = host};  // the kernel picks the port
    auto* name = reinterpret_cast<sockaddr*>(&address_.socket);
    socklen_t size = sizeof address_.socket;
    check(bind(listener_.fd(), name, size), "bind a socket");
    check(listen(listener_.fd(), SOMAXCONN), "listen");
    check(getsockname(listener_.fd(), name, &size), "learn a socket's port");
    check(getentropy(&address_.key, sizeof address_.key), "make a key");
  }
  ~Worker() override {
    receivers_.clear();
    listener_.close();
    close(epoll_);
  }

  std::string address() const override {
    return {reinterpret_cast<const char*>(&address_), sizeof address_};
  }

  std::unique_ptr<engine::Connection> connect(int pe, std::string_view address,
                                              engine::Peer& peer) override {
    Address to{};
    if (address.size() != sizeof to) throw Error(cat("tcp: PE ", pe, " has a malformed address"));
    std::memcpy(&to, address.data(), sizeof to);
    return std::make_unique<Sender>(epoll_, to, peer);
  }

  void fetch(int pe, void* ticket, std::span<char> dest, engine::Operation& operation) override {
    if (ticket == nullptr) throw Error(cat("tcp: PE ", pe, " sent a head without its body"));
    static_cast<Receiver*>(ticket)->fetch(dest, operation);
  }

  // One event at a time: handling it may destroy the Sender that a second one would point to.
  bool poll() override {
    epoll_event event{};
    const int count = epoll_wait(epoll_, &event, 1, 0);
    if (count < 0 && should_retry()) return false;
    if (check(count, "poll the sockets") == 0) return false;
    static_cast<Socket*>(event.data.ptr)->handle(event.events);
    return true;
  }

  // An epoll set is readable while any of its sockets has an event.
  int arm() override { return epoll_; }

 private:
  void accept() {
    receivers_.remove_if([](const Receiver& receiver) { return receiver.is_closed(); });
    const int fd = accept4(listener_.fd(), nullptr, nullptr, kSocketFlags);
    if (fd < 0 && (should_retry() || errno == ECONNABORTED)) return;
    receivers_.emplace_back(check(fd, "accept a connection"), epoll_, address_.key, inbox_);
  }

  engine::Inbox& inbox_;
  Address address_{};
  const int epoll_ = check(epoll_create1(EPOLL_CLOEXEC), "make an epoll set");
  Socket listener_{new_socket(), epoll_, [this](uint32_t) { accept(); }};
  std::list<Receiver> receivers_;
};

in_addr address_to_listen_on() {
  int pe = 0;
  while (pe < services->job->n_pes && engine::boot().is_local(pe) != 0) ++pe;
  if (pe == services->job->n_pes) return {htonl(INADDR_LOOPBACK)};

  ifaddrs* first = nullptr;
  check(getifaddrs(&first), "list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  const std::string_view wanted = interface_name;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    if ((entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING) continue;
    if (wanted.empty() || wanted == entry->ifa_name)
      return reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr;
  }
  throw Error(cat("tcp: no running IPv4 interface leads to other hosts; rma_tcp_interface is '",
                  wanted, "'"));
}

class Adapter final : public engine::Adapter {
 public:
  // Workers share nothing, so threads with private contexts may have their own.
  engine::Traits traits() const override { return {.workers = 4}; }

  std::unique_ptr<engine::Worker> make_worker(engine::Inbox& inbox,
                                              engine::Purpose /*purpose*/) override {
    return std::make_unique<Worker>(inbox, address_to_listen_on());
  }
};

constexpr systole_mca_param_t kParams[] = {
    {.name = "interface",
     .type = SYSTOLE_MCA_STRING,
     .default_value = "",
     .help = "The network interface for a job on several hosts; by default the first that is up",
     .text = &interface_name},
    {}};

// However low its priority, a component serves the PEs that no other reaches. So this example
// declines until the user gives it one. A real transport just exports engine::component.
template <Framework kFramework>
systole_mca_component_t on_request(const char* help, const systole_mca_param_t* params = nullptr) {
  systole_mca_component_t component = engine::component(kFramework, help, 0, params);
  component.query = [](int* priority, const char** reason) -> const systole_mca_module_t* {
    if (*priority > 0) return engine::component(kFramework).query(priority, reason);
    *reason = "it is an example; to use it, set its priority above 0";
    return nullptr;
  };
  return component;
}

}  // namespace

std::unique_ptr<engine::Adapter> engine::open_adapter() { return std::make_unique<::Adapter>(); }

extern "C" {
SYSTOLE_EXPORT extern const systole_mca_component_t mca_rma_tcp_component =
    on_request<Framework::kRma>("Puts and gets over TCP, as an example", kParams);
SYSTOLE_EXPORT extern const systole_mca_component_t mca_atomic_tcp_component =
    on_request<Framework::kAtomic>("Atomic operations over TCP, as an example");
SYSTOLE_EXPORT extern const systole_mca_component_t mca_channel_tcp_component =
    on_request<Framework::kChannel>("Packets over TCP, as an example");
}
