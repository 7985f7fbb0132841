// channel/cuda: device buffers in packets, over the channel modules for host memory.
//
// Neither end knows what memory the other has, and the other may never have used a device. So each
// packet is one packet of the module below, which keeps matching and order. A small one is the
// data, through pinned memory. A large one is a request to send (RTS): the receiver then copies the
// data itself if it can map it, and else asks for it in chunks with a clear to send (CTS).
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <list>
#include <memory>
#include <optional>

#include <systole/mca/support/spin_lock.hpp>
#include "common.hpp"

STAGING_EXPORT STAGING_COMPONENT(channel);

namespace staging {
namespace {

using Request = systole_channel_request_t;

// An RTS is padded to this size. Smaller receives therefore need not be intercepted for one: the
// module below reports it as too large for them, as the data would be.
constexpr size_t kRtsBytes = 8191;
constexpr std::array<uint64_t, 2> kRtsMagic = {0x8f3a'61c9'27d4'b05e, 0x4be7'92a0'd15c'386f};
// Chunks in flight: enough for both copies and the network to be at work at once.
constexpr size_t kPipelineDepth = 4;
// A larger receive lands in pageable memory, which costs nothing if only an RTS comes.
constexpr size_t kLargestPinnedLanding = size_t{64} << 20U;
// A larger packet from the program's own device memory goes in chunks, as the pool would keep a
// copy.
constexpr size_t kLargestPooledCopy = size_t{64} << 20U;

struct {
  int64_t eager_limit, chunk;
} channel_settings;

struct RequestToSend {
  std::array<uint64_t, 2> magic;
  uint64_t context, tag;  // with the magic and the size, they tell it from data
  uint64_t id;
  uint64_t bytes;
  const void* address;  // at the sender
  int64_t location;
  systole_device_handle_t handle;
};

// Whether a complete receive holds an RTS.
bool read_rts(const Request& request, const void* landing, size_t bytes, RequestToSend& rts) {
  if (bytes != kRtsBytes) return false;
  std::memcpy(&rts, landing, sizeof rts);
  return rts.magic == kRtsMagic && rts.context == request.context && rts.tag == request.tag;
}

void fit(Request& request, size_t bytes) {
  if (bytes > request.bytes) {
    fatal(request.function, ": PE ", request.peer, " sent a packet of ", bytes,
          " bytes to a receive of ", request.bytes, " bytes");
  }
  request.bytes = bytes;
}

class DeviceChannel {
 public:
  DeviceChannel() {
    for (int pe = 0; pe < services->job->n_pes; ++pe) {
      below_.push_back(static_cast<const systole_channel_module_t*>(
          services->next(&STAGING_COMPONENT(channel), pe)));
    }
  }

  const systole_channel_module_t& below(int pe) const { return *below_[static_cast<size_t>(pe)]; }
  [[gnu::noinline]] void send(Request& request);
  [[gnu::noinline]] void receive(Request& request);
  bool probe(Request& request, int any_peer);
  bool cancel(Request& request);
  // Relaxed: a thread that has probed sees its own.
  bool has_peeked() const { return has_peeked_.load(std::memory_order_relaxed); }
  // Whether the module below may still hold a request of this object's.
  bool is_held() const {
    return engine.busy() || has_peeked() || spare_proxies_.size() != proxies_.size();
  }

  Engine engine;

 private:
  // Sends to a peer go down in the order of their calls, though some have to be copied first.
  struct Queue {
    uint64_t issued = 0, served = 0;
  };
  struct Turn {
    bool ready(bool& /*moved*/) const { return queue.served == number; }
    Queue& queue;
    uint64_t number;
  };

  // A packet of an RTS's size, which a probe had to receive to learn the size of the data.
  struct Peeked {
    explicit Peeked(const Path& from)
        : way(from), packet(Packet::kReceive, way, data.data(), data.size()) {}

    Path way;
    std::array<char, kRtsBytes> data{};
    Packet packet;
  };

  Path path(const Request& request, uint64_t context, uint64_t tag) const {
    return {&below(request.peer), request.peer, context, tag, request.function};
  }
  Task send_in_turn(Request& request, int location);
  Task send_rts(Request& request, int location, Turn turn);
  Task send_below(Request& request, const void* buffer, size_t bytes, Turn turn);
  Task receive_on_device(Request& request, int device);
  Task cancel_on_device(Request& request, std::optional<bool>& outcome);
  Task receive_peeked(Request& request, std::list<Peeked> peeked);
  void intercept(Request& request);
  void on_arrival(Request& proxy);
  Task answer_rts(Request& request, RequestToSend rts);
  Task move_chunks(Packet::Direction direction, Request& request, uint64_t id, size_t chunk);
  Task move_series(Packet::Direction direction, Path way, Request& request, size_t first,
                   size_t chunk);

  std::vector<const systole_channel_module_t*> below_;
  std::atomic<size_t> queued_ = 0;
  std::map<int, Queue> queues_;
  uint64_t next_rts_id_ = 0;
  CopyQueues inbound_, outbound_;

  SpinLock proxies_lock_;
  std::deque<Request> proxies_;
  std::vector<Request*> spare_proxies_;
  Request* cancelling_ = nullptr;         // a proxy that must not be reused yet
  std::map<Request*, Packet*> landings_;  // of receives into device memory; for tasks only

  std::mutex peeked_mutex_;
  std::list<Peeked> peeked_;
  std::atomic<bool> has_peeked_ = false;
};

DeviceChannel* device_channel = nullptr;

// ---- Sending ----

void DeviceChannel::send(Request& request) {
  int location = request.bytes != 0 ? devices().locate(request.buffer) : SYSTOLE_DEVICE_PAGEABLE;
  const bool large = request.bytes > static_cast<size_t>(channel_settings.eager_limit);
  // An RTS for pinned memory lets a receiver on a device overlap its copies, or make just one.
  if (location == SYSTOLE_DEVICE_PINNED && !large) location = SYSTOLE_DEVICE_PAGEABLE;
  if (location == SYSTOLE_DEVICE_PAGEABLE && queued_ == 0) {
    below(request.peer).send(&request);
  } else {
    ++queued_;
    engine.start(send_in_turn(request, location));
  }
}

Task DeviceChannel::send_in_turn(Request& request, int location) {
  Queue& queue = queues_[request.peer];
  const Turn turn{queue, queue.issued++};
  if (location == SYSTOLE_DEVICE_PAGEABLE) {
    co_await send_below(request, request.buffer, request.bytes, turn);
  } else if (request.bytes > static_cast<size_t>(channel_settings.eager_limit)) {
    co_await send_rts(request, location, turn);
  } else {
    const Buffer pinned(request.function, SYSTOLE_DEVICE_PINNED, request.bytes);
    co_await outbound_[location].copy(pinned.data(), request.buffer, request.bytes);
    co_await send_below(request, pinned.data(), request.bytes, turn);
  }
  systole_channel_complete(&request);
}

Task DeviceChannel::send_below(Request& request, const void* buffer, size_t bytes, Turn turn) {
  co_await turn;
  Packet packet(Packet::kSend, path(request, request.context, request.tag), buffer, bytes);
  ++turn.queue.served;
  --queued_;
  co_await packet;
}

Task DeviceChannel::send_rts(Request& request, int location, Turn turn) {
  RequestToSend rts{kRtsMagic,     request.context, request.tag, next_rts_id_++,
                    request.bytes, request.buffer,  location};
  // Only the pool's memory is shared: the program may free its own while a peer has it mapped.
  Buffer shared;
  if (location >= 0 && request.peer != my_pe() && on_this_host(request.peer) &&
      devices().share(request.buffer, &rts.handle) == 0 && request.bytes <= kLargestPooledCopy) {
    shared = Buffer(location, request.bytes);
    if (shared.data() != nullptr && devices().share(shared.data(), &rts.handle) != 0) {
      co_await outbound_[location].copy(shared.data(), request.buffer, request.bytes);
    } else {
      shared = Buffer();
    }
  }
  std::vector<char> padded(kRtsBytes);
  std::memcpy(padded.data(), &rts, sizeof rts);
  uint64_t chunk = 0;  // stays 0 if the receiver has copied the data
  Packet cts(Packet::kReceive, path(request, kClearToSend, rts.id), &chunk, sizeof chunk);
  co_await send_below(request, padded.data(), padded.size(), turn);
  co_await cts;
  if (chunk != 0) co_await move_chunks(Packet::kSend, request, rts.id, chunk);
}

// ---- Receiving ----

void DeviceChannel::receive(Request& request) {
  if (has_peeked()) {
    std::unique_lock lock(peeked_mutex_);
    const auto found = std::ranges::find_if(peeked_, [&](const Peeked& it) {
      return it.way.peer == request.peer && it.way.context == request.context &&
             it.way.tag == request.tag;
    });
    if (found != peeked_.end()) {
      std::list<Peeked> taken;
      taken.splice(taken.end(), peeked_, found);
      has_peeked_ = !peeked_.empty();
      lock.unlock();
      return engine.start(receive_peeked(request, std::move(taken)));
    }
  }
  if (const int device =
          request.bytes != 0 && devices_in_use() ? devices().locate(request.buffer) : -1;
      device >= 0) {
    engine.start(receive_on_device(request, device));
  } else if (request.bytes >= kRtsBytes) {
    intercept(request);
  } else {
    below(request.peer).recv(&request);
  }
}

Task DeviceChannel::receive_on_device(Request& request, int device) {
  RequestToSend rts{};
  bool is_rts = false;
  {
    const Buffer pinned(SYSTOLE_DEVICE_PINNED,
                        request.bytes <= kLargestPinnedLanding ? request.bytes : 0);
    const std::unique_ptr<char[]> pageable(
        pinned.data() == nullptr ? new (std::nothrow) char[request.bytes] : nullptr);
    void* landing = pinned.data() != nullptr ? pinned.data() : pageable.get();
    if (landing == nullptr)
      fatal(request.function, ": there is no host memory for a packet of ", request.bytes,
            " bytes");
    Packet packet(Packet::kReceive, path(request, request.context, request.tag), landing,
                  request.bytes);
    landings_[&request] = &packet;
    co_await packet;
    if (packet.is_cancelled()) co_return;
    landings_.erase(&request);
    is_rts = read_rts(request, landing, packet.bytes(), rts);
    if (!is_rts) {
      request.bytes = packet.bytes();
      co_await inbound_[device].copy(request.buffer, landing, request.bytes);
    }
  }
  if (is_rts) {
    co_await answer_rts(request, rts);
  } else {
    systole_channel_complete(&request);
  }
}

// A receive into host memory. Data lands in place, at the cost of one more request.
void DeviceChannel::intercept(Request& request) {
  std::unique_lock lock(proxies_lock_);
  if (spare_proxies_.empty()) {
    // Many at once, so that a loop in its steady state allocates nothing.
    const size_t more = std::max<size_t>(64, proxies_.size());
    spare_proxies_.reserve(proxies_.size() + more);
    for (size_t i = 0; i < more; ++i) spare_proxies_.push_back(&proxies_.emplace_back());
  }
  Request& proxy = *spare_proxies_.back();
  spare_proxies_.pop_back();
  proxy.user = &request;
  lock.unlock();
  // Field by field: wider loads would wait for the caller's stores.
  proxy.peer = request.peer;
  proxy.context = request.context;
  proxy.tag = request.tag;
  proxy.buffer = request.buffer;
  proxy.bytes = request.bytes;
  proxy.function = request.function;
  proxy.callback = [](Request* done) { device_channel->on_arrival(*done); };
  below(request.peer).recv(&proxy);
}

void DeviceChannel::on_arrival(Request& proxy) {
  Request& request = *static_cast<Request*>(proxy.user);
  const size_t bytes = proxy.bytes;
  {
    const std::scoped_lock lock(proxies_lock_);
    proxy.user = nullptr;
    if (&proxy != cancelling_) spare_proxies_.push_back(&proxy);
  }
  if (RequestToSend rts; read_rts(request, request.buffer, bytes, rts)) {
    engine.post(answer_rts(request, rts));
    return;
  }
  request.bytes = bytes;
  systole_channel_complete(&request);
}

Task DeviceChannel::answer_rts(Request& request, RequestToSend rts) {
  fit(request, rts.bytes);
  const int here = devices().locate(request.buffer);
  const auto there = static_cast<int>(rts.location);
  const void* source = nullptr;
  if (request.peer == my_pe() && std::max(here, there) >= 0) {
    source = rts.address;
  } else if (int atomics = 0; here >= 0 && rts.handle.component != 0) {
    source = devices().map(here, &rts.handle, &atomics);
  }
  uint64_t chunk = 0;
  if (source != nullptr) {
    co_await inbound_[here >= 0 ? here : there].copy(request.buffer, source, request.bytes);
  } else {
    chunk =
        std::max(here, there) >= 0 ? static_cast<size_t>(channel_settings.chunk) : request.bytes;
  }
  Tasks both;
  // The receives first, so that no chunk has to be held for them.
  if (chunk != 0) both.add(move_chunks(Packet::kReceive, request, rts.id, chunk));
  both.add(transfer(Packet::kSend, path(request, kClearToSend, rts.id), &chunk, sizeof chunk));
  co_await both;
  systole_channel_complete(&request);
}

// ---- Probing and cancelling ----

bool DeviceChannel::probe(Request& request, int any_peer) {
  const std::scoped_lock lock(peeked_mutex_);
  const systole_channel_module_t& channel = below(request.peer);
  auto found = std::ranges::find_if(peeked_, [&](const Peeked& it) {
    return (any_peer != 0 ? it.way.channel == &channel : it.way.peer == request.peer) &&
           it.way.context == request.context && it.way.tag == request.tag;
  });
  if (found == peeked_.end()) {
    if (channel.probe(&request, any_peer) == 0) return false;
    if (request.bytes != kRtsBytes) return true;
    found = peeked_.emplace(peeked_.end(), path(request, request.context, request.tag));
    has_peeked_ = true;
  }
  if (bool moved = false; !found->packet.ready(moved)) return false;
  RequestToSend rts{};
  request.peer = found->way.peer;
  request.bytes = read_rts(request, found->data.data(), kRtsBytes, rts) ? rts.bytes : kRtsBytes;
  return true;
}

Task DeviceChannel::receive_peeked(Request& request, std::list<Peeked> peeked) {
  auto& [way, data, packet] = peeked.front();
  co_await packet;
  if (RequestToSend rts{}; read_rts(request, data.data(), packet.bytes(), rts)) {
    co_await answer_rts(request, rts);
    co_return;
  }
  fit(request, packet.bytes());
  if (const int device = devices_in_use() ? devices().locate(request.buffer) : -1; device >= 0) {
    co_await inbound_[device].copy(request.buffer, data.data(), request.bytes);
  } else {
    std::memcpy(request.buffer, data.data(), request.bytes);
  }
  systole_channel_complete(&request);
}

Task DeviceChannel::cancel_on_device(Request& request, std::optional<bool>& outcome) {
  if (const auto landing = landings_.find(&request); landing != landings_.end()) {
    const bool cancelled = landing->second->cancel(below(request.peer));
    if (cancelled) landings_.erase(landing);
    outcome = cancelled;
  }
  co_return;
}

bool DeviceChannel::cancel(Request& request) {
  std::optional<bool> outcome;
  engine.start(cancel_on_device(request, outcome));
  if (outcome) return *outcome;
  std::unique_lock lock(proxies_lock_);
  const auto found = std::ranges::find(proxies_, &request, &Request::user);
  Request* const proxy = cancelling_ = found != proxies_.end() ? &*found : nullptr;
  lock.unlock();
  const bool cancelled = below(request.peer).cancel(proxy != nullptr ? proxy : &request) != 0;
  lock.lock();
  cancelling_ = nullptr;
  if (proxy != nullptr && (cancelled || proxy->user == nullptr)) {
    proxy->user = nullptr;
    spare_proxies_.push_back(proxy);
  }
  return cancelled;
}

// ---- Chunks ----

Task DeviceChannel::move_chunks(Packet::Direction direction, Request& request, uint64_t id,
                                size_t chunk) {
  Tasks series;
  for (size_t i = 0; i < kPipelineDepth && i * chunk < request.bytes; ++i) {
    series.add(move_series(direction, path(request, kChunks, id * kPipelineDepth + i), request,
                           i * chunk, chunk));
  }
  co_await series;
}

// Every kPipelineDepth-th chunk, one after the other.
Task DeviceChannel::move_series(Packet::Direction direction, Path way, Request& request,
                                size_t first, size_t chunk) {
  const int device = devices().locate(request.buffer);
  Buffer pinned;
  if (device >= 0)
    pinned = Buffer(request.function, SYSTOLE_DEVICE_PINNED, std::min(chunk, request.bytes));
  for (size_t offset = first; offset < request.bytes; offset += kPipelineDepth * chunk) {
    char* place = advanced(request.buffer, offset);
    const size_t bytes = std::min(chunk, request.bytes - offset);
    if (device < 0) {
      co_await transfer(direction, way, place, bytes);
      continue;
    }
    if (direction == Packet::kSend) co_await outbound_[device].copy(pinned.data(), place, bytes);
    co_await transfer(direction, way, pinned.data(), bytes);
    if (direction == Packet::kReceive) co_await inbound_[device].copy(place, pinned.data(), bytes);
  }
}

// ---- The module ----

const char* enable_channel() {
  device_channel = new DeviceChannel;
  // A program that links the CUDA runtime may pass its own device memory in its first call.
  if (dlsym(RTLD_DEFAULT, "cudaMalloc") != nullptr) devices().count();
  return nullptr;
}

void finalize_channel() {
  // After a receive that was never completed the object stays, as the program's own request does.
  if (device_channel != nullptr && device_channel->is_held()) return;
  delete std::exchange(device_channel, nullptr);
}

void send_packet(Request* request) {
  if (devices_in_use()) [[unlikely]] {
    device_channel->send(*request);
  } else {
    device_channel->below(request->peer).send(request);
  }
}

void receive_packet(Request* request) {
  if (request->bytes >= kRtsBytes || devices_in_use() || device_channel->has_peeked()) {
    device_channel->receive(*request);
  } else {
    device_channel->below(request->peer).recv(request);
  }
}

int poll_peer(int peer) {
  const auto poll = device_channel->below(peer).poll;
  if (poll == nullptr) return services->progress();
  if (!device_channel->engine.busy()) [[likely]]
    return poll(peer);
  const int moved = poll(peer);
  return device_channel->engine.advance() ? 1 : moved;
}

constexpr systole_channel_module_t kChannelModule = {
    .base = {.version = SYSTOLE_CHANNEL_VERSION,
             .flags = SYSTOLE_MCA_DEVICE | SYSTOLE_MCA_CONCURRENT,
             .enable = enable_channel,
             .progress = [] { return device_channel->engine.advance() ? 1 : 0; }},
    .send = send_packet,
    .recv = receive_packet,
    .poll = poll_peer,
    .probe = [](Request* request,
                int any_peer) { return device_channel->probe(*request, any_peer) ? 1 : 0; },
    .cancel = [](Request* request) { return device_channel->cancel(*request) ? 1 : 0; }};

constexpr systole_mca_param_t kChannelParams[] = {
    {.name = "eager_limit",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "32k",
     .help = "Packets from device memory up to this size are copied to the host whole, without "
             "waiting for their receive",
     .number = &channel_settings.eager_limit,
     .min = kRtsBytes,
     .max = int64_t{1} << 40},
    {.name = "chunk",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "1m",
     .help = "Larger packets that the receiver cannot map go through pinned memory in such chunks",
     .number = &channel_settings.chunk,
     .min = 1024,
     .max = 1 << 30},
    {}};

}  // namespace

bool channel_takes_device_memory() { return device_channel != nullptr; }

STAGING_EXPORT STAGING_COMPONENT(channel) = {
    .version = SYSTOLE_MCA_COMPONENT_VERSION,
    .help = "Packets in device memory: mapped on one host, else pipelined through pinned memory",
    .priority = kPriority,
    .param_size = sizeof(systole_mca_param_t),
    .params = kChannelParams,
    .init = keep_services,
    .query = [](int*, const char**) { return &kChannelModule.base; },
    .finalize = finalize_channel,
    .flags = SYSTOLE_MCA_DEVICE};

}  // namespace staging
