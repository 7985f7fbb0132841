// channel/basic: packets between the PEs of one host, through rings that are made on first use.
#include <sys/prctl.h>
#include <unistd.h>

#include <climits>
#include <mutex>
#include <span>
#include <vector>

#include "endpoint.hpp"

namespace basic {
namespace {

constexpr const char* kKey = "channel.basic";

ChannelTuning tuning;

// The logarithm of the endpoints for each peer: as many as leave most of the scratch memory free.
unsigned spread_for(Location in_scratch) {
  size_t rings = 0;
  for (int pe = 0; pe < services->job->n_pes; ++pe) rings += PeerMemory(pe).is_mapped() ? 1 : 0;
  const size_t room = services->segment(static_cast<int>(in_scratch.segment))->size / 4;
  unsigned spread = services->job->threads_anywhere != 0 ? 3 : 0;
  while (spread > 0 && (rings * sizeof(Ring) << spread) > room) --spread;
  return spread;
}

// Threads that use different teams should not contend for one lock and one ring. So in a job with
// threads, a pair of PEs has several endpoints, and a packet's context chooses among them. An
// endpoint's name is its peer's number, and below that its own among the pair's.
class Endpoints {
 public:
  // Collective.
  Endpoints()
      : new_rings_(*new(allocate_shared(kLinePair)) std::atomic<uint64_t>(0)),
        spread_(spread_for(Location::of(&new_rings_, sizeof new_rings_))),
        by_name_(static_cast<size_t>(services->job->n_pes) << spread_) {
    const Location address = Location::of(&new_rings_, sizeof new_rings_);
    // It is mostly the same on all PEs, and PE 0's keys need no fence of the launcher.
    if (services->job->pe == 0) boot().put(kKey, &address, sizeof address);
    boot().fence();
    boot().get(0, kKey, &usual_address_, sizeof usual_address_);
    if (address != usual_address_) boot().put(kKey, &address, sizeof address);
    boot().fence();
  }
  ~Endpoints() {
    for (const auto& endpoint : by_name_) delete endpoint.load();
    services->shared_free(&new_rings_);
  }
  Endpoints(const Endpoints&) = delete;
  Endpoints& operator=(const Endpoints&) = delete;

  Endpoint& to(int peer, uint64_t context) {
    const auto name = static_cast<size_t>(peer);
    return named(spread_ == 0 ? name
                              : name << spread_ | context * 0x9e3779b97f4a7c15 >> (64 - spread_));
  }

  bool poll(int peer) {
    bool moved = attach_new_rings();
    for (const auto& slot :
         std::span(by_name_).subspan(static_cast<size_t>(peer) << spread_, size_t{1} << spread_)) {
      Endpoint* endpoint = slot.load(std::memory_order_acquire);
      moved |= endpoint != nullptr && poll(*endpoint);
    }
    return moved;
  }

  bool poll_all() {
    bool moved = attach_new_rings();
    for (Endpoint* it = first_.load(std::memory_order_acquire); it != nullptr; it = it->next) {
      moved |= poll(*it);
    }
    return moved;
  }

  bool probe(ChannelRequest& request, bool any_peer) {
    const auto has_packet = [&](Endpoint& endpoint) {
      const std::scoped_lock guard(endpoint.lock);
      return endpoint.probe(request);
    };
    if (!any_peer) return has_packet(to(request.peer, request.context));
    const int after = request.peer;
    unsigned nearest = UINT_MAX;
    bool found = false;
    for (Endpoint* it = first_.load(std::memory_order_acquire); it != nullptr; it = it->next) {
      const auto distance = static_cast<unsigned>(it->peer() - after - 1);  // wraps round
      if (distance > nearest || !has_packet(*it)) continue;
      nearest = distance;
      request.peer = it->peer();
      found = true;
    }
    return found;
  }

  bool is_settled() const {
    for (Endpoint* it = first_.load(std::memory_order_acquire); it != nullptr; it = it->next) {
      if (it->has_work()) return false;
    }
    return true;
  }

 private:
  Endpoint& named(size_t name) {
    // Acquire: another thread may have made it.
    Endpoint* endpoint = by_name_[name].load(std::memory_order_acquire);
    return endpoint != nullptr ? *endpoint : create(name);
  }

  static bool poll(Endpoint& endpoint) {
    if (!endpoint.has_work() || !endpoint.lock.try_lock()) return false;
    const std::scoped_lock guard(std::adopt_lock, endpoint.lock);
    return endpoint.poll();
  }

  bool attach_new_rings() {
    if (new_rings_.load(std::memory_order_relaxed) == 0) return false;
    // Acquire: the senders cleared their rings first.
    for (uint64_t entry = new_rings_.exchange(0, std::memory_order_acquire); entry != 0;) {
      Endpoint& endpoint = named((entry >> kSenderShift) - 1);
      entry = endpoint.attach(entry & ((uint64_t{1} << kSenderShift) - 1)).next_new_ring;
    }
    return true;
  }

  Endpoint& create(size_t name) {
    const std::scoped_lock guard(creating_);
    std::atomic<Endpoint*>& slot = by_name_[name];
    if (slot == nullptr) {
      const auto peer = static_cast<int>(name >> spread_);
      ChannelAddress address{.new_rings = usual_address_,
                             .pid = services->process_of(peer),
                             .own_name = static_cast<size_t>(services->job->pe) << spread_ |
                                         (name & ((size_t{1} << spread_) - 1))};
      boot().get(peer, kKey, &address.new_rings, sizeof address.new_rings);
      auto* endpoint = new Endpoint(peer, address, tuning);
      endpoint->next = first_;
      first_ = endpoint;
      slot = endpoint;
    }
    return *slot;
  }

  std::atomic<uint64_t>& new_rings_;
  Location usual_address_;  // of `new_rings_`, on each PE that has put no other
  const unsigned spread_;   // the bits of a name below the peer
  std::vector<std::atomic<Endpoint*>> by_name_;
  std::atomic<Endpoint*> first_ = nullptr;  // the list only grows, so it is walked without a lock
  std::mutex creating_;
};

Endpoints* endpoints = nullptr;

const char* enable() {
  // Under Yama only a descendant may be read. This admits the launcher's, and fails elsewhere.
  if (tuning.cma != 0 && services->job->n_pes > 1) prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
  endpoints = new Endpoints;
  return nullptr;
}

template <void (Endpoint::*kOperation)(ChannelRequest&)>
void start(ChannelRequest* request) {
  const int request_peer = request->peer;  // the request may be gone by the end
  Endpoint& endpoint = endpoints->to(request->peer, request->context);
  const std::scoped_lock guard(endpoint.lock);
  (endpoint.*kOperation)(*request);
  // Its receive is then complete, and the thread need not wait, which would poll the other threads'
  // endpoints.
  if (kOperation == &Endpoint::send && request_peer == services->job->pe) endpoint.poll();
}

int cancel(ChannelRequest* request) {
  Endpoint& endpoint = endpoints->to(request->peer, request->context);
  const std::scoped_lock guard(endpoint.lock);
  return endpoint.cancel(*request) ? 1 : 0;
}

constexpr systole_channel_module_t kModule = {
    .base = {.version = SYSTOLE_CHANNEL_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE | SYSTOLE_MCA_CONCURRENT,
             .reaches = [](int pe) { return PeerMemory(pe).is_mapped() ? 1 : 0; },
             .enable = enable,
             .progress = [] { return endpoints->poll_all() ? 1 : 0; }},
    .send = start<&Endpoint::send>,
    .recv = start<&Endpoint::recv>,
    .poll = [](int peer) { return endpoints->poll(peer) ? 1 : 0; },
    .probe = [](ChannelRequest* request,
                int any_peer) { return endpoints->probe(*request, any_peer != 0) ? 1 : 0; },
    .cancel = cancel};

constexpr systole_mca_param_t kParams[] = {
    {.name = "eager_limit",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "8k",
     .help = "Packets up to this size are copied through a ring without waiting for their receive",
     .number = &tuning.eager_limit,
     .max = Ring::kLargestChunk},
    {.name = "window",
     .type = SYSTOLE_MCA_SIZE,
     .default_value = "1m",
     .help = "The most data from one sender that a PE holds for receives that it has not yet made",
     .number = &tuning.window},
    {.name = "cma",
     .type = SYSTOLE_MCA_BOOLEAN,
     .default_value = "true",
     .help = "Copy large packets between private buffers by cross-memory attach, where the kernel "
             "allows it",
     .number = &tuning.cma},
    {}};

void finalize() {
  delete endpoints;
  endpoints = nullptr;
}

}  // namespace

BASIC_COMPONENT(channel) = {.version = SYSTOLE_MCA_COMPONENT_VERSION,
                            .help = "Shared rings and single copies between this host's PEs",
                            .priority = kPriority,
                            .param_size = sizeof(systole_mca_param_t),
                            .params = kParams,
                            .init = keep_services,
                            .query = [](int*, const char**) { return &kModule.base; },
                            .finalize = finalize,
                            .settled = [] { return endpoints->is_settled() ? 1 : 0; }};

}  // namespace basic
