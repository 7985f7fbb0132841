// The two ends of a basic channel, driven in turn by one thread.
#include "components/basic/channel/endpoint.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "catch.hpp"

using namespace basic;

namespace {

// PEs 0 and 1, with services in which both have the same single segment.
class TwoPes {
 public:
  explicit TwoPes(const ChannelTuning& tuning) : tuning_(tuning) {
    used = 0;
    services = &kServices;
    for (auto*& list : new_rings_) list = new (allocate(8)) std::atomic<uint64_t>(0);
    for (const int pe : {0, 1}) {
      const ChannelAddress peer{Location::of(new_rings_[1 - pe], 8), getpid()};
      ends_[pe] = std::make_unique<Endpoint>(1 - pe, peer, tuning_);
    }
  }

  static void* allocate(size_t bytes) {
    const size_t start = std::exchange(used, used + (bytes / kLinePair + 1) * kLinePair);
    return used <= segment.size() ? &segment[start] : nullptr;
  }

  Endpoint& as(int pe) {
    job.pe = pe;
    return *ends_[pe];
  }
  bool poll(int pe) {
    if (const uint64_t ring = new_rings_[pe]->exchange(0))
      as(pe).attach(ring & ((uint64_t{1} << kSenderShift) - 1));
    return as(pe).has_work() && as(pe).poll();
  }
  void poll_until_idle() {
    while (poll(0) || poll(1)) {
    }
  }

  static inline size_t used = 0;  // of the segment

 private:
  alignas(kLinePair) static inline std::array<char, size_t{16} << 20U> segment;
  static constexpr uint32_t kNone = 0;
  static inline systole_mca_job_t job{.n_pes = 2, .sleepers = &kNone};
  static constexpr systole_rma_module_t kRma{
      .map = [](int, int) -> void* { return segment.data(); }};
  static constexpr systole_mca_services_t kServices{
      .job = &job,
      .table = [](const char*, int) -> const void* { return &kRma; },
      .locate =
          [](const void* address, size_t, systole_mca_remote_t* where) {
            *where = {.offset = reinterpret_cast<uintptr_t>(address) -
                                reinterpret_cast<uintptr_t>(segment.data())};
            return where->offset < segment.size() ? 1 : 0;
          },
      .shared_alloc = [](size_t bytes) { return allocate(bytes); },
      .shared_free = [](void*) {},
      .fatal = [](const char* message) { throw std::runtime_error(message); }};

  ChannelTuning tuning_;
  std::array<std::atomic<uint64_t>*, 2> new_rings_{};
  std::array<std::unique_ptr<Endpoint>, 2> ends_;
};

// A send and the receive that has to match it.
struct Message {
  Message(size_t number, size_t bytes, uint64_t tag = 0) : text(bytes, '\0'), dest(bytes + 8, '-') {
    // A stamp in each stretch shows a fragment that is lost, or in the wrong place.
    for (size_t at = 0; at < bytes; at += 61) {
      const size_t stamp = (at + 1) * 1000 + number;
      std::memcpy(&text[at], &stamp, std::min(sizeof stamp, bytes - at));
    }
    source = text;
    send = {.tag = tag, .buffer = source.data(), .bytes = bytes, .function = "send"};
    recv = {.tag = tag, .buffer = dest.data(), .bytes = dest.size(), .function = "recv"};
  }

  bool has_arrived() const {
    return send.done != 0 && recv.done != 0 && recv.bytes == text.size() &&
           std::string_view(static_cast<char*>(recv.buffer), dest.size()) == text + "--------";
  }

  std::string text, source, dest;
  ChannelRequest send{}, recv{};
};

void move_to_segment(ChannelRequest& request) {
  request.buffer = std::memcpy(TwoPes::allocate(request.bytes), request.buffer, request.bytes);
}

// From PE 0.
std::deque<Message> send_many(TwoPes& pes, size_t count, size_t bytes) {
  std::deque<Message> messages;
  for (size_t i = 0; i < count; ++i) pes.as(0).send(messages.emplace_back(i, bytes).send);
  return messages;
}

size_t completed_sends(const std::deque<Message>& messages) {
  return std::ranges::count(messages, 1, [](const Message& message) { return message.send.done; });
}

bool all_arrive(TwoPes& pes, std::deque<Message>& messages) {
  for (Message& message : messages) pes.as(1).recv(message.recv);
  pes.poll_until_idle();
  return std::ranges::all_of(messages, &Message::has_arrived);
}

// One direction of random traffic.
struct Flow {
  Flow(int from, Random& random) : from(from) {
    std::array<std::deque<Message*>, 3> by_tag;
    const int size_bits = 7 + random.below(12);
    for (size_t i = 0; i < 200; ++i) {
      const size_t tag = random.below(by_tag.size());
      Message& message = messages.emplace_back(i, random.size(size_bits), tag);
      if (random.one_in(4)) move_to_segment(message.send);
      if (random.one_in(4)) move_to_segment(message.recv);
      by_tag[tag].push_back(&message);
    }
    // Receives keep the order of the sends only within a tag.
    while (unposted.size() < messages.size()) {
      std::deque<Message*>& queue = by_tag[random.below(by_tag.size())];
      if (queue.empty()) continue;
      unposted.push_back(queue.front());
      queue.pop_front();
    }
  }

  void send_next(TwoPes& pes) {
    if (sent == messages.size()) return;
    sending.push_back(&messages[sent++].send);
    pes.as(from).send(*sending.back());
  }
  void post_next(TwoPes& pes) {
    if (unposted.empty()) return;
    pes.as(1 - from).recv(unposted.front()->recv);
    unposted.pop_front();
  }
  // As a program may, so that a send that completes too soon spoils its message.
  void reuse_sent_buffers() {
    std::erase_if(sending, [](const ChannelRequest* send) {
      if (send->done != 0) std::memset(send->buffer, '!', send->bytes);
      return send->done != 0;
    });
  }
  int64_t credit_held() const {
    uint64_t credit = 0;
    for (const Message* message : unposted)
      credit += message->send.done != 0 ? credit_for(message->text.size()) : 0;
    return static_cast<int64_t>(credit);
  }

  int from;
  std::deque<Message> messages;
  size_t sent = 0;
  std::vector<ChannelRequest*> sending;
  std::deque<Message*> unposted;
};

constexpr ChannelTuning kRoomy{.eager_limit = 8192, .window = 1 << 20};

}  // namespace

TEST_CASE("a_full_ring_of_packets_holds_the_sender_back_and_loses_nothing") {
  TwoPes pes(kRoomy);
  std::deque<Message> messages = send_many(pes, size_t{3} * Ring::kPackets, 8);
  CHECK(completed_sends(messages) == Ring::kPackets);
  CHECK(all_arrive(pes, messages));
  CHECK(TwoPes::used < 2 * sizeof(Ring));
}

TEST_CASE("a_full_ring_of_bytes_holds_the_sender_back_and_loses_nothing") {
  TwoPes pes(kRoomy);
  std::deque<Message> messages = send_many(pes, 100, 8000);
  CHECK(completed_sends(messages) == Ring::kBytes / 8000);
  CHECK(all_arrive(pes, messages));
}

TEST_CASE("the_window_bounds_unexpected_messages_and_receives_return_its_credit") {
  for (const size_t bytes : {0, 8, 1000}) {
    CAPTURE(bytes);
    TwoPes pes({.eager_limit = 8192, .window = static_cast<int64_t>(5 * credit_for(bytes))});
    for (int round = 0; round < 3; ++round) {
      std::deque<Message> messages = send_many(pes, 20, bytes);
      pes.poll_until_idle();
      REQUIRE(completed_sends(messages) == 5);
      REQUIRE(all_arrive(pes, messages));
    }
  }
}

TEST_CASE("a_send_above_the_eager_limit_waits_for_its_receive") {
  TwoPes pes(kRoomy);
  for (const size_t bytes : {8192, 8193}) {
    std::deque<Message> messages = send_many(pes, 1, bytes);
    pes.poll_until_idle();
    REQUIRE(completed_sends(messages) == (bytes == 8192 ? 1 : 0));
    REQUIRE(all_arrive(pes, messages));
  }
}

TEST_CASE("a_packet_larger_than_its_receive_ends_the_job") {
  TwoPes pes(kRoomy);
  std::deque<Message> messages = send_many(pes, 1, 9);
  messages[0].recv.bytes = 8;
  CHECK(thrown_by([&] { all_arrive(pes, messages); }) ==
        "recv: a packet of 9 bytes from PE 0 is larger than its receive of 8 bytes");
}

TEST_CASE("random_traffic_in_both_directions_arrives_whole_and_in_order") {
  for_seeds(40, [](Random& random) {
    const ChannelTuning tuning{.eager_limit = int64_t{64} << random.below(11),
                               .window = int64_t{64} << random.below(16),
                               .cma = random.below(2)};
    TwoPes pes(tuning);
    std::array flows{Flow(0, random), Flow(1, random)};
    while (!flows[0].unposted.empty() || !flows[1].unposted.empty() ||
           flows[0].sent + flows[1].sent < 2 * flows[0].messages.size()) {
      Flow& flow = flows[random.below(flows.size())];
      const int action = random.below(3);
      // In bursts, so that rings and windows fill.
      for (size_t left = random.size(8); left > 0; --left) {
        if (action == 0) flow.send_next(pes);
        if (action == 1) flow.post_next(pes);
        if (action == 2 && !pes.poll(flow.from)) break;
      }
      flow.reuse_sent_buffers();
      REQUIRE(flow.credit_held() <= tuning.window);
    }
    pes.poll_until_idle();
    for (const Flow& flow : flows) {
      for (const Message& message : flow.messages) REQUIRE(message.has_arrived());
    }
  });
}
