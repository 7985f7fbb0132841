#include "mailbox.hpp"

#include <optional>

#include "port.hpp"

namespace ucx {
namespace {

using Request = Mailbox::Request;

// What an unmatched packet takes at its receiver.
size_t cost_of(size_t bytes) { return bytes + 128; }

bool takes_window(size_t& used, size_t bytes) {
  if (bytes > static_cast<size_t>(settings().eager_limit) ||
      used + cost_of(bytes) > static_cast<size_t>(settings().window)) {
    return false;
  }
  used += cost_of(bytes);
  return true;
}

std::string_view data_of(const Request& send) {
  return {static_cast<const char*>(send.buffer), send.bytes};
}

void accept(Request& request, size_t bytes) {
  if (bytes > request.bytes) {
    fatal(request.function, ": a packet of ", bytes, " bytes from PE ", request.peer,
          " is larger than its receive of ", request.bytes, " bytes");
  }
  request.bytes = bytes;
}

void fill(Request& request, std::string_view data) {
  accept(request, data.size());
  if (!data.empty()) std::memmove(request.buffer, data.data(), data.size());
  systole_channel_complete(&request);
}

// A rendezvous for a request. An empty packet has one byte, as UCX need not wait with none.
struct Transfer : Sending {
  explicit Transfer(Request& user) : Sending(nullptr), request(user) {}
  void succeeded() override { systole_channel_complete(&request); }
  void* buffer() { return request.bytes != 0 ? request.buffer : &filler; }
  size_t bytes() const { return std::max<size_t>(request.bytes, 1); }

  Request& request;
  char filler = 0;
};

template <class Map>
std::optional<typename Map::mapped_type> take_oldest(Map& map, const typename Map::key_type& key) {
  const auto found = map.lower_bound(key);
  if (found == map.end() || found->first != key) return std::nullopt;
  return std::move(map.extract(found).mapped());
}

}  // namespace

void Mailbox::send(Link& link, Request& request) {
  link.unsettle();
  if (!takes_window(link.window_used, request.bytes)) {
    auto* transfer = new Transfer(request);
    link.send_body({.body = Body::kPacket,
                    .place = request.context,
                    .tag = request.tag,
                    .bytes = request.bytes},
                   transfer->buffer(), transfer->bytes(), transfer);
    return;
  }
  char* payload = link.append({.op = Op::kPacket,
                               .bytes = static_cast<uint32_t>(sizeof request.tag + request.bytes),
                               .place = request.context});
  std::memcpy(payload, &request.tag, sizeof request.tag);
  data_of(request).copy(payload + sizeof request.tag, request.bytes);
  link.send_gathered();
  systole_channel_complete(&request);
}

void Mailbox::send_to_self(Request& request) {
  const Match match{request.peer, request.context, request.tag};
  if (Request* receive = take_receive(match)) {
    fill(*receive, data_of(request));
  } else if (takes_window(own_window_used_, request.bytes)) {
    packets_.emplace(match, Packet{.bytes = request.bytes, .copy = std::string(data_of(request))});
  } else {
    packets_.emplace(match, Packet{.bytes = request.bytes, .own_send = &request});
    return;
  }
  systole_channel_complete(&request);
}

void Mailbox::receive(Request& request) {
  const Match match{request.peer, request.context, request.tag};
  const std::optional<Packet> packet = take_oldest(packets_, match);
  if (!packet) {
    receives_.emplace(match, &request);
  } else if (packet->descriptor != nullptr) {
    fetch(request, *packet);
  } else if (packet->own_send != nullptr) {
    fill(request, data_of(*packet->own_send));
    systole_channel_complete(packet->own_send);
  } else {
    copy_out(request, packet->link, packet->copy);
  }
}

void Mailbox::deliver(Link& link, uint64_t context, uint64_t tag, std::string_view data) {
  const Match match{link.pe, context, tag};
  if (Request* receive = take_receive(match)) {
    copy_out(*receive, &link, data);
  } else {
    packets_.emplace(match, Packet{.link = &link, .bytes = data.size(), .copy = std::string(data)});
  }
}

void Mailbox::offer(Link& link, const Envelope& envelope, void* descriptor) {
  const Match match{link.pe, envelope.place, envelope.tag};
  const Packet packet{.link = &link, .bytes = envelope.bytes, .descriptor = descriptor};
  if (Request* receive = take_receive(match)) {
    fetch(*receive, packet);
  } else {
    packets_.emplace(match, packet);
  }
}

void Mailbox::clear() {
  receives_.clear();
  for (const auto& [match, packet] : packets_) {
    if (packet.descriptor == nullptr) continue;
    ucp_am_data_release(packet.link->port.worker().get(), packet.descriptor);
  }
  packets_.clear();
}

Request* Mailbox::take_receive(const Match& match) {
  return take_oldest(receives_, match).value_or(nullptr);
}

void Mailbox::copy_out(Request& request, Link* link, std::string_view data) {
  fill(request, data);
  if (link == nullptr) {
    own_window_used_ -= cost_of(data.size());
    return;
  }
  link->credit_due += cost_of(data.size());
  if (link->credit_due < static_cast<size_t>(settings().window) / 4) return;
  link->append({.op = Op::kCredit, .place = link->credit_due});
  link->credit_due = 0;
}

void Mailbox::fetch(Request& request, const Packet& packet) {
  accept(request, packet.bytes);
  auto* transfer = new Transfer(request);
  packet.link->fetch(packet.descriptor, transfer->buffer(), transfer->bytes(), transfer);
}

}  // namespace ucx
