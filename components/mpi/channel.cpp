// channel/mpi: packets as records. MPI's tags are too short to match them, so that is done here.
//
// A small packet goes at once while its sender has credit. Any other is only offered, and its data
// follows when a receive has accepted it.
#include <systole/mca/channel.h>

#include <cstring>
#include <map>
#include <tuple>
#include <unordered_map>

#include "wire.hpp"

namespace mpi {
namespace {

using Request = systole_channel_request_t;

// Credit goes back in lumps, which any window has room for.
constexpr uint64_t kCreditLump = kSmallestWindow / 2;

// Roughly what an early packet takes of its receiver's memory.
constexpr uint64_t cost_of(size_t bytes) { return bytes + 128; }
static_assert(kCreditLump + cost_of(kLargestInline) <= kSmallestWindow);

Completion completion_of(Request* request) {
  return {[](void* it) { systole_channel_complete(static_cast<Request*>(it)); }, request};
}

class Channel final : Wire::Handler {
 public:
  Channel() : lock_(wire_->engine->lock) {
    listen(this);
    wire_->engine->session->barrier();
  }
  ~Channel() { listen(nullptr); }

  void send(Request& request) {
    const int peer = request.peer;
    const uint64_t size = request.bytes;
    Record record{.service = Service::kChannel, .place = request.context, .value = request.tag};
    const std::scoped_lock guard(lock_);
    uint64_t& spent = accounts_[peer].spent;
    if (std::cmp_less_equal(size, settings().eager_limit) &&
        std::cmp_less_equal(spent + cost_of(size), settings().window)) {
      spent += cost_of(size);
      record.kind = kEager;
      record.bytes = size;
      wire_->post(peer, record, request.buffer, completion_of(&request));
    } else {
      record.kind = kOffer;
      record.bytes = sizeof size;
      record.token = to_token(&request);
      wire_->post(peer, record, &size);
    }
    wire_->flush(peer);
  }

  void recv(Request& request) {
    const Key key{request.peer, request.context, request.tag};
    const std::scoped_lock guard(lock_);
    const auto early = take_oldest(early_, key);
    if (early.empty()) {
      receives_.emplace(key, &request);
      return;
    }
    const auto& [record, payload] = early.mapped();
    const int peer = request.peer;
    match(request, {peer, record, payload.data()});
    wire_->flush(peer);
  }

 private:
  enum Kind : uint8_t { kEager, kOffer, kAccept, kData, kCredit };
  using Key = std::tuple<int, uint64_t, uint64_t>;  // sender, context and tag
  struct Account {
    uint64_t spent = 0;  // of the credit with this peer
    uint64_t owed = 0;   // to it
  };

  void listen(Handler* handler) {
    const std::scoped_lock guard(lock_);
    wire_->listen(Service::kChannel, handler);
  }

  // A multimap keeps equal keys in the order of their insertion.
  template <class Map>
  static typename Map::node_type take_oldest(Map& map, const Key& key) {
    const auto found = map.lower_bound(key);
    return found != map.end() && found->first == key ? map.extract(found)
                                                     : typename Map::node_type();
  }

  void match(Request& receive, const Wire::Arrival& packet) {
    const bool is_eager = packet.record.kind == kEager;
    uint64_t size = packet.record.bytes;
    if (!is_eager) std::memcpy(&size, packet.payload, sizeof size);
    if (size > receive.bytes) {
      fatal(receive.function, ": a packet of ", size, " bytes from PE ", packet.pe,
            " is larger than its receive of ", receive.bytes, " bytes");
    }
    receive.bytes = size;
    if (!is_eager) {
      wire_->post(packet.pe, {.service = Service::kChannel,
                              .kind = kAccept,
                              .place = to_token(&receive),
                              .token = packet.record.token});
      return;
    }
    wire_->land(packet, receive.buffer, completion_of(&receive));
    uint64_t& owed = accounts_[packet.pe].owed;
    owed += cost_of(size);
    if (owed < kCreditLump) return;
    wire_->post(packet.pe,
                {.service = Service::kChannel, .kind = kCredit, .value = std::exchange(owed, 0)});
  }

  void handle(const Wire::Arrival& arrival) override {
    const Record& record = arrival.record;
    switch (record.kind) {
      case kEager:
      case kOffer: {
        const Key key{arrival.pe, record.place, record.value};
        if (const auto receive = take_oldest(receives_, key)) {
          match(*receive.mapped(), arrival);
        } else {
          early_.emplace(key, std::pair(record, std::string(arrival.payload, record.bytes)));
        }
        break;
      }
      case kAccept: {
        auto* send = from_token<Request>(record.token);
        wire_->post(arrival.pe,
                    {.service = Service::kChannel,
                     .kind = kData,
                     .bytes = send->bytes,
                     .place = record.place},
                    send->buffer, completion_of(send));
        break;
      }
      case kData: {
        auto* receive = from_token<Request>(record.place);
        wire_->land(arrival, receive->buffer, completion_of(receive));
        break;
      }
      default: accounts_[arrival.pe].spent -= record.value;
    }
  }

  Shared<Wire> wire_;
  std::mutex& lock_;
  std::unordered_map<int, Account> accounts_;
  std::multimap<Key, Request*> receives_;
  std::multimap<Key, std::pair<Record, std::string>> early_;
};

Channel* channel = nullptr;

const char* enable() {
  channel = new Channel;
  return nullptr;
}

constexpr systole_channel_module_t kModule = {
    .base = {.version = SYSTOLE_CHANNEL_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE,
             .enable = enable,
             .progress = Engine::progress<channel>},
    .send = [](Request* request) { channel->send(*request); },
    .recv = [](Request* request) { channel->recv(*request); },
    // `progress` would not do: it leaves the work to another of the modules.
    .poll = [](int /*peer*/) { return Shared<Engine>::peek()->poll() ? 1 : 0; }};

}  // namespace

MPI_COMPONENT(channel) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                          .init = keep_services,
                          .query = offer<kModule>,
                          .finalize = [] { delete std::exchange(channel, nullptr); },
                          .settled = [] { return Shared<Wire>::peek()->settle() ? 1 : 0; }};

}  // namespace mpi
