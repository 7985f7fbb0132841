// The rules of the channel framework.
#include <deque>

#include "test/conformance/trial.hpp"

namespace systole::check {
namespace {
namespace channel {

using Module = systole_channel_module_t;

constexpr uint64_t kContext = 0xc4ec000000000001;
// On both sides of the usual eager limits.
constexpr std::array<size_t, 9> kSizes = {8, 0, 1, 63, 1000, 4097, 16385, 70001, 1048579};
constexpr size_t kSlack = 16;

// A request with its buffer.
struct Packet {
  bool is_done() const { return is_set(request.done); }

  systole_channel_request_t request;
  Bytes data;
  std::atomic<int> callbacks = 0;
};

// The packets of one scene, which stay in place until its end.
class Post {
 public:
  explicit Post(Trial& trial, bool with_callbacks = false)
      : trial_(trial), with_callbacks_(with_callbacks) {}
  ~Post() { finish(); }

  Packet& send(int pe, Bytes data, uint64_t tag = 0, uint64_t context = kContext) {
    const size_t bytes = data.size();
    return start(&Module::send, pe, std::move(data), bytes, tag, context);
  }
  Packet& recv(int pe, size_t capacity, uint64_t tag = 0, uint64_t context = kContext) {
    return start(&Module::recv, pe, Bytes(capacity + kSlack), capacity, tag, context);
  }

  void wait(const Packet& packet) const {
    trial_.wait([&] { return packet.is_done() || packet.callbacks != 0; });
  }
  void finish() const {
    for (const Packet& packet : packets_) wait(packet);
  }

  // Judges the buffer at the moment that the receive is complete.
  void expect(const Packet& packet, Bytes wanted, const std::string& what) const {
    wait(packet);
    trial_.require(packet.request.bytes == wanted.size(), what, " from PE ", packet.request.peer,
                   " has ", packet.request.bytes, " bytes, not ", wanted.size());
    wanted.resize(packet.data.size());
    trial_.require_bytes(packet.data.data(), wanted, what, " from PE ", packet.request.peer);
  }

 private:
  Packet& start(decltype(&Module::send) operation, int pe, Bytes data, size_t bytes, uint64_t tag,
                uint64_t context) {
    Packet& packet = packets_.emplace_back();
    packet.data = std::move(data);
    packet.request = {.peer = pe,
                      .context = context,
                      .tag = tag,
                      .buffer = packet.data.data(),
                      .bytes = bytes,
                      .function = "systole_check",
                      .user = &packet};
    if (with_callbacks_) {
      packet.request.callback = [](systole_channel_request_t* request) {
        ++static_cast<Packet*>(request->user)->callbacks;
      };
    }
    trial_.entry(operation, pe)(&packet.request);
    return packet;
  }

  Trial& trial_;
  bool with_callbacks_;
  std::deque<Packet> packets_;
};

// Collective. Runs the two in this order on every PE, with time for packets to travel in between.
void one_after_the_other(Trial& trial, const Action& first, const Action& second) {
  first();
  trial.sync();
  trial.pass_time(0.002);
  second();
}

template <bool kSendsFirst>
void payload(Trial& trial) {
  for (int distance = 0; distance < trial.n_pes; ++distance) {
    for (const size_t bytes : kSizes) {
      Post post(trial);
      const Packet* incoming = nullptr;
      const Action send = [&] { post.send(trial.right(distance), pattern(bytes, trial.me)); };
      const Action recv = [&] {
        incoming = &post.recv(trial.left(distance), bytes + bytes % 2 * 100);
      };
      one_after_the_other(trial, kSendsFirst ? send : recv, kSendsFirst ? recv : send);
      post.expect(*incoming, pattern(bytes, trial.left(distance)), "a packet");
    }
  }
}

// With `count` packets under one tag, whose sizes `size_of` gives.
void in_order(Trial& trial, size_t count, size_t (*size_of)(size_t index), size_t capacity) {
  for (const bool sends_first : {true, false}) {
    Post post(trial);
    std::vector<const Packet*> incoming;
    const Action send = [&] {
      for (size_t i = 0; i < count; ++i) post.send(trial.right(), pattern(size_of(i), i));
    };
    const Action recv = [&] {
      for (size_t i = 0; i < count; ++i) incoming.push_back(&post.recv(trial.left(), capacity));
    };
    one_after_the_other(trial, sends_first ? send : recv, sends_first ? recv : send);
    for (size_t i = 0; i < count; ++i)
      post.expect(*incoming[i], pattern(size_of(i), i), cat("out of order: packet ", i));
  }
}

void order(Trial& trial) {
  in_order(trial, 16, [](size_t) { return size_t{8}; }, 8);
  in_order(trial, 32, [](size_t i) { return kSizes.at(i * 5 % 8); }, kSizes.at(7));
}

void backlog(Trial& trial) {
  in_order(trial, 3000, [](size_t) { return size_t{1000}; }, 1000);
}

void matching(Trial& trial) {
  // Each differs from the first in one bit, at either end of either number.
  constexpr uint64_t kTop = uint64_t{1} << 63U;
  constexpr std::array<std::pair<uint64_t, uint64_t>, 5> kLabels = {
      {{0, kContext}, {1, kContext}, {kTop, kContext}, {0, kContext ^ 1U}, {0, kContext ^ kTop}}};
  const auto content = [&](int pe, size_t label) { return pattern(100, pe * 8 + label); };
  const size_t count = trial.n_pes * kLabels.size();
  for (const bool sends_first : {true, false}) {
    Post post(trial);
    std::vector<const Packet*> incoming(count);
    const Action send = [&] {
      for (size_t i = 0; i < count; ++i) {
        const auto [tag, context] = kLabels.at(i % kLabels.size());
        post.send(static_cast<int>(i / kLabels.size()), content(trial.me, i % kLabels.size()), tag,
                  context);
      }
    };
    const Action recv = [&] {
      for (size_t i = count; i-- > 0;) {
        const auto [tag, context] = kLabels.at(i % kLabels.size());
        incoming[i] = &post.recv(static_cast<int>(i / kLabels.size()), 100, tag, context);
      }
    };
    one_after_the_other(trial, sends_first ? send : recv, sends_first ? recv : send);
    for (size_t i = 0; i < count; ++i) {
      const systole_channel_request_t& request = incoming[i]->request;
      post.expect(*incoming[i], content(request.peer, i % kLabels.size()),
                  cat("the packet with tag ", request.tag, " and context ", request.context));
    }
  }
}

void send_completion(Trial& trial) {
  for (const size_t bytes : kSizes) {
    Post post(trial);
    Packet& outgoing = post.send(trial.right(), pattern(bytes, trial.me));
    const auto reuse_if_done = [&] {
      const bool done = outgoing.is_done();
      if (done) outgoing.data.assign(bytes, 0xff);
      return done;
    };
    reuse_if_done();
    trial.sync();
    reuse_if_done();
    trial.sync();
    const Packet& incoming = post.recv(trial.left(), bytes);
    trial.wait(reuse_if_done);
    post.expect(incoming, pattern(bytes, trial.left()),
                "early completion: after its sender reused the buffer, a packet");
  }
}

void recv_completion(Trial& trial) {
  for (const size_t bytes : kSizes) {
    Post post(trial);
    const Packet& incoming = post.recv(trial.left(), bytes);
    trial.pass_time(0.001);
    trial.require(!incoming.is_done(), "early completion: a receive of ", bytes,
                  " bytes is done before its send has started");
    trial.sync();
    post.send(trial.right(), pattern(bytes, trial.me));
    post.expect(incoming, pattern(bytes, trial.left()), "early completion: a packet");
  }
}

void callbacks(Trial& trial) {
  for (const size_t bytes : kSizes) {
    Post post(trial, true);
    const Packet& incoming = post.recv(trial.left(), bytes);
    const Packet& outgoing = post.send(trial.right(), pattern(bytes, trial.me));
    post.expect(incoming, pattern(bytes, trial.left()), "a packet");
    post.finish();
    trial.sync();
    for (const Packet* packet : {&incoming, &outgoing}) {
      trial.require(packet->callbacks == 1 && !packet->is_done(), "with ", bytes,
                    " bytes, a callback ran ", packet->callbacks.load(), " times, and done is ",
                    packet->request.done);
    }
  }
}

void threads(Trial& trial) {
  trial.in_threads([&](int thread) {
    for (size_t round = 0; round < 100; ++round) {
      const Bytes data = pattern(kSizes.at(round % 8), round + thread);
      Post post(trial);
      post.send(trial.right(), data, thread);
      post.expect(post.recv(trial.left(), data.size(), thread), data, "a thread's packet");
    }
  });
}

// An optional entry counts only if the component has it itself.
bool has_probe(Trial& trial) { return trial.own<Module>().probe != nullptr; }

void probe(Trial& trial) {
  if (!has_probe(trial)) return;
  for (const size_t bytes : kSizes) {
    Post post(trial);
    post.send(trial.right(), pattern(bytes, trial.me), 1);
    systole_channel_request_t found{.peer = trial.left(), .context = kContext, .tag = 1};
    found.function = "systole_check";
    const auto finds = [&](int any) {
      return trial.entry(&Module::probe, trial.left())(&found, any) != 0;
    };
    trial.wait([&] { return finds(0); });
    trial.require(found.bytes == bytes, "probe gives ", found.bytes, " bytes, not ", bytes);
    trial.require(finds(1) && found.peer == trial.left(), "a probe for any peer misses the packet");
    post.expect(post.recv(trial.left(), bytes, 1), pattern(bytes, trial.left()), "a probed packet");
    trial.require(!finds(0), "probe finds a packet that has been received");
    post.finish();
    trial.sync();
  }
}

void cancel(Trial& trial) {
  if (!has_probe(trial)) return;
  for (const size_t bytes : kSizes) {
    Post post(trial);
    Packet& first = post.recv(trial.left(), bytes);
    Packet& second = post.recv(trial.left(), bytes);
    const auto entry = trial.entry(&Module::cancel, trial.left());
    trial.require(entry(&first.request) != 0, "cancel refuses a receive that has no packet");
    trial.sync();
    post.send(trial.right(), pattern(bytes, trial.me));
    post.expect(second, pattern(bytes, trial.left()), "the packet after a cancel");
    trial.require(!first.is_done(), "a cancelled receive was completed");
    trial.require(entry(&second.request) == 0, "cancel takes a complete receive");
    first.request.done = 1;
  }
}

void overflow(Trial& trial) {
  Post post(trial);
  if (trial.me == 0) post.send(1, pattern(8 + kSlack, 0));
  if (trial.me == 1) post.recv(0, 8);
}

constexpr Rule kRules[] = {
    {"payload", "a packet arrives whole, at any size and PE, and reports its size", payload<false>},
    {"unexpected", "send does not block, and its packet waits for the receive", payload<true>},
    {"order", "packets with the same sender, context and tag arrive in the order sent", order},
    {"matching", "a receive takes only a packet with its sender, context and tag", matching},
    {"backlog", "thousands of requests may be pending", backlog},
    {"send_completion", "a send's buffer may be reused once it is complete", send_completion},
    {"recv_completion", "a receive is complete only when its data is there", recv_completion},
    {"callbacks", "a callback runs once, in place of setting done", callbacks},
    {"probe", "probe finds a packet and its size, and leaves it", probe},
    {"cancel", "a cancelled receive takes no packet", cancel},
    {"threads", "threads may send, receive and make progress at once", threads, true},
    {"overflow", "a packet larger than its receive ends the job", overflow, false, 1}};

}  // namespace channel
}  // namespace

constexpr std::span<const Rule> kChannelRules = channel::kRules;

}  // namespace systole::check
