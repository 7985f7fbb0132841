// channel/basic: packets between the PEs of one host, through rings that are made on first use.
#include <sys/prctl.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include "link.hpp"

namespace basic {
namespace {

constexpr const char* kKey = "channel.basic";

ChannelTuning tuning;

class Links {
 public:
  // Collective.
  Links()
      : mailbox_(*new(allocate_shared(kApart)) std::atomic<uint64_t>(0)),
        by_peer_(static_cast<size_t>(services->job->n_pes)) {
    const ChannelCard card{Location::of(&mailbox_, sizeof mailbox_), getpid()};
    boot().put(kKey, &card, sizeof card);
    boot().fence();
  }
  ~Links() {
    for (const auto& link : by_peer_) delete link.load();
    services->shared_free(&mailbox_);
  }
  Links(const Links&) = delete;
  Links& operator=(const Links&) = delete;

  Link& to(int peer) {
    // Acquire: another thread may have made it.
    Link* link = by_peer_[static_cast<size_t>(peer)].load(std::memory_order_acquire);
    return link != nullptr ? *link : create(peer);
  }

  bool poll(int peer) {
    const bool met = meet_new_senders();
    Link* link = by_peer_[static_cast<size_t>(peer)].load(std::memory_order_acquire);
    return (link != nullptr && poll(*link)) || met;
  }

  bool poll_all() {
    bool moved = meet_new_senders();
    for (Link* link = first_.load(std::memory_order_acquire); link != nullptr; link = link->next) {
      moved |= poll(*link);
    }
    return moved;
  }

  bool is_settled() const {
    for (Link* link = first_.load(std::memory_order_acquire); link != nullptr; link = link->next) {
      if (link->has_work()) return false;
    }
    return true;
  }

 private:
  static bool poll(Link& link) {
    if (!link.has_work() || !link.lock.try_lock()) return false;
    const std::scoped_lock guard(std::adopt_lock, link.lock);
    return link.poll();
  }

  bool meet_new_senders() {
    if (mailbox_.load(std::memory_order_relaxed) == 0) return false;
    // Acquire: the senders cleared their rings first.
    for (uint64_t entry = mailbox_.exchange(0, std::memory_order_acquire); entry != 0;) {
      Link& link = to(static_cast<int>(entry >> kSenderShift) - 1);
      entry = link.attach(entry & ((uint64_t{1} << kSenderShift) - 1)).next_in_mailbox;
    }
    return true;
  }

  Link& create(int peer) {
    const std::scoped_lock guard(creating_);
    std::atomic<Link*>& slot = by_peer_[static_cast<size_t>(peer)];
    if (slot == nullptr) {
      ChannelCard card{};
      boot().get(peer, kKey, &card, sizeof card);
      auto* link = new Link(peer, card, tuning);
      link->next = first_;
      first_ = link;
      slot = link;
    }
    return *slot;
  }

  std::atomic<uint64_t>& mailbox_;
  std::vector<std::atomic<Link*>> by_peer_;
  std::atomic<Link*> first_ = nullptr;  // the list only grows, so it is walked without a lock
  std::mutex creating_;
};

Links* links = nullptr;

const char* enable() {
  // Under Yama only a descendant may be read. This admits the launcher's, and fails elsewhere.
  if (tuning.cma != 0 && services->job->n_pes > 1) prctl(PR_SET_PTRACER, getppid(), 0, 0, 0);
  links = new Links;
  return nullptr;
}

template <void (Link::*kOperation)(ChannelRequest&)>
void start(ChannelRequest* request) {
  Link& link = links->to(request->peer);
  const std::scoped_lock guard(link.lock);
  (link.*kOperation)(*request);
}

constexpr systole_channel_module_t kModule = {
    .base = {.version = SYSTOLE_CHANNEL_VERSION,
             .flags = SYSTOLE_MCA_COMPLETE,
             .reaches = [](int pe) { return PeerMemory(pe).is_mapped() ? 1 : 0; },
             .enable = enable,
             .progress = [] { return links->poll_all() ? 1 : 0; }},
    .send = start<&Link::send>,
    .recv = start<&Link::recv>,
    .poll = [](int peer) { return links->poll(peer) ? 1 : 0; }};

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
  delete links;
  links = nullptr;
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
                            .settled = [] { return links->is_settled() ? 1 : 0; }};

}  // namespace basic
