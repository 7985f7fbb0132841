#include "packets.hpp"

#include <algorithm>
#include <climits>
#include <utility>

namespace systole::engine {
namespace {

// What an unmatched packet takes at its receiver.
size_t cost_of(size_t bytes) { return bytes + 128; }

std::string_view data_of(const Request& send) {
  return {static_cast<const char*>(send.buffer), send.bytes};
}

void fit(Request& request, size_t bytes) {
  if (bytes > request.bytes) {
    fatal(request.function, ": a packet of ", bytes, " bytes from PE ", request.peer,
          " is larger than its receive of ", request.bytes, " bytes");
  }
  request.bytes = bytes;
}

template <class Map>
typename Map::node_type take_oldest(Map& map, const typename Map::key_type& key) {
  const auto found = map.lower_bound(key);
  return found != map.end() && found->first == key ? map.extract(found) : typename Map::node_type();
}

}  // namespace

void Packets::send(Link& link, Request& request) const {
  const Record record{.op = Op::kOffer, .place = request.context};
  link.unsettle();
  if (request.bytes <= std::min(network_.traits.eager_limit, kLargestEagerPacket) &&
      link.window_used + cost_of(request.bytes) <= network_.traits.window) {
    link.window_used += cost_of(request.bytes);
    char* payload = link.append({.op = Op::kPacket,
                                 .bytes = static_cast<uint32_t>(sizeof request.tag + request.bytes),
                                 .place = request.context});
    std::memcpy(payload, &request.tag, sizeof request.tag);
    data_of(request).copy(payload + sizeof request.tag, request.bytes);
    systole_channel_complete(&request);
  } else if (network_.traits.bodies_can_wait && request.bytes != 0 &&
             network_.can_lend(data_of(request))) {
    link.send_body(record, {request.tag, request.bytes}, data_of(request), nullptr, &request);
  } else {
    link.offers[++link.offers_made] = &request;
    link.append(record, bytes_of(Offer{request.tag, request.bytes, link.offers_made}));
  }
}

void Packets::send_accepted(Link& link, uint64_t offer) const {
  const auto entry = link.offers.extract(offer);
  if (!entry) refuse(link.pe, "accepts a packet that was not offered");
  Request& request = *entry.mapped();
  link.unsettle();
  link.send_data({.op = Op::kReply}, data_of(request),
                 request.bytes > kLargestPayload && network_.can_lend(data_of(request)), nullptr,
                 &request);
}

Link* Packets::receive(Request& request) {
  const Match match{request.context, request.tag, request.peer};
  const auto entry = take_oldest(packets_, match);
  if (!entry) {
    receives_.emplace(match, &request);
    return nullptr;
  }
  const Packet& packet = entry.mapped();
  packet.offer ? accept(request, packet, *packet.offer)
               : copy_out(request, *packet.link, packet.copy);
  return packet.link;
}

bool Packets::probe(Request& request, bool any_peer) const {
  const auto found_from = [&](int first, int last) {
    const auto entry = packets_.lower_bound({request.context, request.tag, first});
    if (entry == packets_.end() || Match{request.context, request.tag, last} < entry->first)
      return false;
    const Packet& packet = entry->second;
    request.peer = entry->first.pe;
    request.bytes = packet.offer ? packet.offer->bytes : packet.copy.size();
    return true;
  };
  return any_peer ? found_from(request.peer + 1, INT_MAX) || found_from(0, request.peer)
                  : found_from(request.peer, request.peer);
}

bool Packets::cancel(Request& request) {
  const auto [first, end] = receives_.equal_range({request.context, request.tag, request.peer});
  const auto entry = std::find_if(first, end, [&](auto& it) { return it.second == &request; });
  if (entry == end) return false;
  receives_.erase(entry);
  return true;
}

void Packets::deliver(Link& link, uint64_t context, uint64_t tag, std::string_view data) {
  const Match match{context, tag, link.pe};
  if (const auto receive = take_oldest(receives_, match)) {
    copy_out(*receive.mapped(), link, data);
  } else {
    packets_.emplace(match, Packet{&link, std::string(data)});
  }
}

void Packets::offer(Link& link, uint64_t context, const Offer& offer, std::optional<void*> ticket) {
  const Match match{context, offer.tag, link.pe};
  const Packet packet{.link = &link, .offer = offer, .ticket = ticket};
  if (const auto receive = take_oldest(receives_, match)) {
    accept(*receive.mapped(), packet, offer);
  } else {
    packets_.emplace(match, packet);
  }
}

void Packets::clear(Worker& worker) {
  receives_.clear();
  for (const auto& [match, packet] : std::exchange(packets_, {})) {
    if (packet.ticket) worker.discard(*packet.ticket);
  }
}

void Packets::copy_out(Request& request, Link& link, std::string_view data) const {
  fit(request, data.size());
  data.copy(static_cast<char*>(request.buffer), data.size());
  systole_channel_complete(&request);
  link.credit_due += cost_of(data.size());
  if (link.credit_due >= network_.traits.window / 4)
    link.append({.op = Op::kCredit, .place = std::exchange(link.credit_due, 0)});
}

void Packets::accept(Request& request, const Packet& packet, const Offer& offer) {
  fit(request, offer.bytes);
  Link& link = *packet.link;
  if (packet.ticket)
    return link.fetch(*packet.ticket, {static_cast<char*>(request.buffer), request.bytes},
                      &request);
  link.append({.op = Op::kAccept, .place = offer.number});
  link.expect_reply(request.buffer, request.bytes, &request);
  link.unsettle();
}

}  // namespace systole::engine
