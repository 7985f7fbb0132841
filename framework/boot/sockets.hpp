// Carries letters between the PEs over TCP, apart from the launcher and from all data.
//
// The links of the tree stay open, so that a PE's end is noticed. Any other letter has a connection
// of its own, and so needs no third PE, which may be stopped. One thread at a time calls this.
#pragma once

#include <poll.h>

#include <functional>
#include <list>
#include <map>

#include "framework/boot/letter.hpp"

namespace systole::control {

// How to reach a PE.
struct Address {
  uint16_t port = 0;
  uint64_t token = 0;  // which it demands of callers
  std::string hosts;   // numeric, and separated by blanks
};

// This host's addresses on the named interfaces, or with none named on all but loopback.
std::string own_hosts(const std::vector<std::string>& interfaces);

class Sockets {
 public:
  struct Owner {
    std::function<Address(int pe)> address_of;
    std::function<void(const Letter&)> read;
    // A link of the tree has ended. `why` is empty if that PE closed it.
    std::function<void(int pe, const std::string& why)> lose;
  };

  // `silence` is how long a live host may not answer; zero for any time. Throws.
  Sockets(int pe, bool loopback_only, std::chrono::seconds silence, Owner owner);
  ~Sockets() { close_all(); }
  Sockets(const Sockets&) = delete;
  Sockets& operator=(const Sockets&) = delete;

  void send(int pe, Letter letter);
  // What to poll for, and after the poll what to do.
  std::vector<pollfd> watched() const;
  void serve(const std::vector<pollfd>& found);
  bool is_dialling() const { return !dials_.empty(); }
  void close_all();

  uint16_t port() const { return port_; }
  const uint64_t token;
  uint64_t job_token;  // is accepted too

 private:
  struct Link {
    int fd;
    int peer;          // -1 until a caller has said who it is
    std::string host;  // that was dialled; empty for a caller
    bool is_open = false;
    bool is_of_tree = false;
    std::string in;
    std::string out;
  };
  // Letters that wait for a connection.
  struct Dial {
    std::string out;
    Clock::time_point since = Clock::now();
    Clock::time_point next_try;
  };

  void dial(int pe, Dial& call);
  void redial();
  void accept_calls();
  void write_to(Link& link);
  void read_from(Link& link);
  void take(Link& link, const Letter& letter);
  void keep(Link& link) const;
  void end(Link& link, int error);

  const int pe_;
  const std::chrono::seconds silence_;
  const Owner owner_;
  int listener_ = -1;
  uint16_t port_ = 0;
  Clock::time_point accept_from_;
  std::list<Link> links_;
  std::map<int, Dial> dials_;
};

}  // namespace systole::control
