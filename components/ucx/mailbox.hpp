// The channel's matching and flow control. All of it needs the first port's lock.
#pragma once

#include <systole/mca/channel.h>

#include <map>
#include <string_view>

#include "link.hpp"

namespace ucx {

class Mailbox : Pinned {
 public:
  using Request = systole_channel_request_t;

  static void send(Link& link, Request& request);
  void send_to_self(Request& request);
  void receive(Request& request);

  // A packet has come, or the offer of one that waits at its sender.
  void deliver(Link& link, uint64_t context, uint64_t tag, std::string_view data);
  void offer(Link& link, const Envelope& envelope, void* descriptor);

  // Drops what was never matched.
  void clear();

 private:
  struct Match {
    auto operator<=>(const Match&) const = default;

    int pe;
    uint64_t context;
    uint64_t tag;
  };

  // Its data is in one of three places.
  struct Packet {
    Link* link;  // null if it is from this PE
    size_t bytes;
    std::string copy;
    void* descriptor;
    Request* own_send;
  };

  Request* take_receive(const Match& match);
  void copy_out(Request& request, Link* link, std::string_view data);
  static void fetch(Request& request, const Packet& packet);

  // Entries with equal keys stay in the order of insertion.
  std::multimap<Match, Request*> receives_;
  std::multimap<Match, Packet> packets_;
  size_t own_window_used_ = 0;
};

}  // namespace ucx
