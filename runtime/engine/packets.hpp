// The channel's matching and flow control. All of it needs the first port's lock.
//
// A small packet goes at once while its receiver's window has room. Any other is offered, and its
// data moves when a receive has matched it.
#pragma once

#include "link.hpp"

namespace systole::engine {

class Packets : Pinned {
 public:
  explicit Packets(const Network& network) : network_(network) {}

  // After these two the link may have something to send. `receive` returns it, or null.
  void send(Link& link, Request& request) const;
  Link* receive(Request& request);
  void send_accepted(Link& link, uint64_t offer) const;
  // As in channel.h.
  bool probe(Request& request, bool any_peer) const;
  bool cancel(Request& request);

  void deliver(Link& link, uint64_t context, uint64_t tag, std::string_view data);
  // There is a ticket if the body came with the offer.
  void offer(Link& link, uint64_t context, const Offer& offer, std::optional<void*> ticket);

  // Drops what was never matched.
  void clear(Worker& worker);

 private:
  struct Match {
    auto operator<=>(const Match&) const = default;

    uint64_t context;
    uint64_t tag;
    int pe;
  };
  struct Packet {
    Link* link;
    std::string copy;  // unless it is only an offer
    std::optional<Offer> offer;
    std::optional<void*> ticket;
  };

  void copy_out(Request& request, Link& link, std::string_view data) const;
  static void accept(Request& request, const Packet& packet, const Offer& offer);

  const Network& network_;
  // Entries with equal keys stay in the order of insertion.
  std::multimap<Match, Request*> receives_;
  std::multimap<Match, Packet> packets_;
};

}  // namespace systole::engine
