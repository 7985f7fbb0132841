// An adapter for the engine, over a network in this process that delays, reorders and stalls as a
// seed says. It takes every liberty that engine.hpp allows, and fails the test where the engine
// takes more.
#pragma once

#include <array>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <systole/mca/support/engine.hpp>
#include <utility>
#include <vector>

#include "../catch.hpp"

namespace mock {

namespace engine = systole::engine;
using namespace std::chrono_literals;
using systole::support::cat;
using Time = std::chrono::nanoseconds;

constexpr int kPes = 3;

// Cheaper than REQUIRE. Inside a call of the engine's, a failure is printed and then aborts.
inline void demand(bool holds, const char* what) {
  if (!holds) FAIL(what);
}

// Returns the old value. It shares no code with the engine's atomics, so it is also their model.
inline uint64_t apply_amo(char* word, const engine::Amo& amo) {
  uint64_t old = 0;
  std::memcpy(&old, word, amo.size);
  const uint64_t expected = amo.size == 4 ? amo.expected & UINT32_MAX : amo.expected;
  uint64_t next = old;
  switch (amo.op) {
    case SYSTOLE_ATOMIC_FETCH: break;
    case SYSTOLE_ATOMIC_CSWAP: next = old == expected ? amo.value : old; break;
    case SYSTOLE_ATOMIC_SWAP: next = amo.value; break;
    case SYSTOLE_ATOMIC_ADD: next += amo.value; break;
    case SYSTOLE_ATOMIC_AND: next &= amo.value; break;
    case SYSTOLE_ATOMIC_OR: next |= amo.value; break;
    case SYSTOLE_ATOMIC_XOR: next ^= amo.value; break;
  }
  std::memcpy(word, &next, amo.size);
  return old;
}

// What kind of network it is. A test draws one, and then fixes the parts that it is about.
struct Setup {
  explicit Setup(Random& random)
      : has_addresses(random.one_in(2)),
        has_descriptor(random.one_in(2)),
        acts_inside_calls(random.one_in(2)),
        native_rma(random.one_in(3)),
        native_atomics(random.one_in(3)),
        refuses_atomics(random.one_in(2)),
        rma_is_wrapped(random.one_in(8)),
        atomic_is_wrapped(random.one_in(8)),
        dead_connections(random.one_in(2) ? random.below(6) : 0) {
    traits.zero_copy = size_t{64} << random.below(12);
    traits.eager_limit = random.one_in(2) ? engine::kLargestEagerPacket : random.size(12);
    traits.window = size_t{256} << random.below(11);
    traits.workers = has_addresses ? random.below(2) : 0;
    traits.bodies_can_wait = random.one_in(2);
    traits.registers_buffers = random.one_in(2);
    traits.key_grain = random.one_in(2) ? size_t{4096} << random.below(4) : 0;
    traits.largest_native = size_t{4096} << random.below(6);
    traits.aggregate = random.one_in(2) ? random.size(10) : 0;
    traits.flush_blocks = random.one_in(2);
    traits.has_native_updates = !refuses_atomics || random.one_in(2);
    traits.allows_thread = !random.one_in(8);
    traits.thread_serves = random.one_in(2);
    traits.delay = 100us;
  }

  bool has_thread() const { return traits.allows_thread && traits.thread_serves; }

  bool has_addresses;
  bool has_descriptor;
  bool acts_inside_calls;  // it may finish and deliver outside `poll`
  bool native_rma;
  bool native_atomics;
  bool refuses_atomics;
  // A flush covers only the way to the target's card. Puts of more than a word reach memory only
  // when a message or a fenced operation pushes them.
  bool relaxes_order = false;
  bool rma_is_wrapped;  // another component's module is in front
  bool atomic_is_wrapped;
  int dead_connections;  // so many of the early ones fail, if there are addresses
  int peer_timeout = 0;
  engine::Traits traits;
};

// Things to do, each from a time on.
class Agenda {
 public:
  void add(Time time, std::function<void()> action) { actions_.emplace(time, std::move(action)); }
  bool is_due(Time now) const { return !actions_.empty() && actions_.begin()->first <= now; }
  void run_first() { actions_.extract(actions_.begin()).mapped()(); }

 private:
  std::multimap<Time, std::function<void()>> actions_;
};

class Worker;

// The wires and the network cards, which work without any PE's help.
struct Fabric {
  Fabric(Random& source, const Setup& chosen) : random(source), setup(chosen) {}

  // A time for the next step of a transfer. Now and then its link stalls.
  Time later(int from, int to) {
    Time& stalled_until = stalls[{from, to}];
    if (random.one_in(100)) stalled_until = now + random.below(3000) * 1us;
    return std::max(now, stalled_until) + Time(random.size(18));
  }
  bool is_due(const Agenda& agenda) const { return !is_down && agenda.is_due(now); }
  bool run() {
    const bool moves = is_due(cards);
    while (is_due(cards)) cards.run_first();
    return moves;
  }
  bool acts_now() { return setup.acts_inside_calls && !is_down && random.one_in(3); }
  void drain_bus() {
    for (const auto& write : std::exchange(on_bus, {})) write();
  }
  // Of a buffer that the adapter is given.
  void inspect(std::string_view buffer) const {
    demand(buffer.data() < constant.data() || buffer.data() >= constant.data() + constant.size(),
           "the card was given memory that it cannot register");
  }
  // Before the PEs finalize, one after another.
  void close() {
    is_closing = true;
    failure = "cancelled";
  }

  Random& random;
  Setup setup;
  Time now = 1h;
  bool is_down = false;     // nothing moves, and nothing is lost
  bool is_closing = false;  // all operations are cancelled
  bool refuses_connections = false;
  const char* failure = nullptr;  // of each send from now on
  Agenda cards;
  std::map<std::pair<int, int>, Time> stalls;
  std::map<std::string, Worker*> workers;  // "2/0" is the first of PE 2
  std::vector<Worker*> descriptors;
  std::array<std::string, kPes> memory;  // each PE's writable segment, number 0
  size_t in_use = 0;                     // of that segment
  std::array<size_t, kPes> registered{};
  std::string_view constant;
  std::vector<std::function<void()>> on_bus;
  size_t native_puts = 0;
  size_t keys_sent = 0;
  int loses_messages = 0;  // so many, without a word
  // Whenever a card has written to memory.
  std::function<void()> on_write = [] {};
};

// What a ticket points to.
struct Body {
  std::string_view data;
  Worker* sender;
  engine::Operation* operation;
  uint64_t number;  // on its connection
  std::shared_ptr<uint64_t> fetched;
};

class Worker final : public engine::Worker {
 public:
  Worker(Fabric& network, int owner, std::string name, engine::Inbox& inbox)
      : fabric(network),
        pe(owner),
        name_(std::move(name)),
        inbox_(inbox),
        descriptor_(static_cast<int>(fabric.descriptors.size())) {
    fabric.descriptors.push_back(this);
    fabric.workers[cat(pe, name_)] = this;
  }
  ~Worker() override { cancel(); }

  std::string address() const override { return fabric.setup.has_addresses ? cat(pe, name_) : ""; }
  std::unique_ptr<engine::Connection> connect(int to, std::string_view address,
                                              engine::Peer& peer) override;

  // The end of the body lands first.
  void fetch(int from, void* ticket, std::span<char> dest, engine::Operation& operation) override {
    demand(ticket != nullptr, "a fetch without a ticket");
    const Body& body = *static_cast<Body*>(ticket);
    demand(from == body.sender->pe && dest.size() == body.data.size(), "a fetch of another body");
    demand(fabric.setup.traits.bodies_can_wait || body.number == (*body.fetched)++,
           "a fetch out of order");
    hold(operation);
    const size_t half = dest.size() / 2;
    in_card(from, [=, this, &body, &operation] {
      body.data.copy(dest.data() + half, dest.size() - half, half);
      in_card(from, [=, this, &body, &operation] {
        body.data.copy(dest.data(), half);
        body.sender->finish_later(pe, body.operation);
        finish_later(from, &operation);
      });
    });
    perhaps_poll();
  }

  std::string expose(std::span<char> range) override {
    const auto offset = static_cast<size_t>(range.data() - fabric.memory.at(pe).data());
    demand(name_ == "/0" && offset == fabric.registered.at(pe),
           "a range was registered out of turn");
    fabric.registered.at(pe) += range.size();
    return cat(offset, " ", range.size());
  }

  bool poll() override {
    if (fabric.is_closing) cancel();
    const bool moves = is_readable();
    for (int left = 1 + fabric.random.below(16); left > 0 && is_readable(); --left) {
      events_.run_first();
    }
    return moves;
  }
  int arm() override {
    if (!fabric.setup.has_descriptor) return kNoDescriptor;
    return is_readable() ? kBusy : descriptor_;
  }

  // ---- For connections and tests ----

  bool is_readable() const { return !fabric.is_closing && fabric.is_due(events_); }
  void arrive_now(std::string_view message, void* ticket) { inbox_.arrive(message, ticket); }
  size_t unfinished() const { return held_.size(); }
  void perhaps_poll() {
    if (fabric.acts_now()) poll();
  }
  void in_card(int peer, std::function<void()> action) {
    fabric.cards.add(fabric.later(pe, peer), std::move(action));
  }
  void in_poll(int peer, std::function<void()> action, Time delay = {}) {
    events_.add(fabric.later(peer, pe) + delay, std::move(action));
  }
  void deliver(int from, std::string_view message, const std::optional<Body>& body) {
    Body* ticket = body ? &bodies_.emplace_back(*body) : nullptr;
    in_poll(from, [this, copy = std::string(message), ticket] {
      fabric.drain_bus();
      inbox_.arrive(copy, ticket);
    });
  }
  void hold(engine::Operation& operation) {
    demand(held_.insert(&operation).second, "an operation was started twice");
  }
  void finish(engine::Operation* operation, const char* error = nullptr) {
    if (held_.erase(operation) != 0) operation->finish(error);
  }
  void finish_later(int peer, engine::Operation* operation) {
    in_poll(peer, [=, this] { finish(operation); });
  }

  Fabric& fabric;
  const int pe;

 private:
  void cancel() {
    while (!held_.empty()) finish(*held_.begin(), "cancelled");
  }

  const std::string name_;
  engine::Inbox& inbox_;
  const int descriptor_;
  Agenda events_;
  std::set<engine::Operation*> held_;
  std::deque<Body> bodies_;
};

// It reads each buffer as late as it may, which shows one that the engine has given up too soon.
class Connection final : public engine::Connection {
 public:
  Connection(Worker& from, Worker& to) : fabric_(from.fabric), from_(from), to_(to) {}

  void send(std::string_view message, engine::Operation& operation) override {
    demand(message.size() <= engine::kLargestMessage, "a message is too large");
    from_.hold(operation);
    if (fabric_.failure != nullptr) return from_.finish(&operation, fabric_.failure);
    if (fabric_.loses_messages > 0) {
      --fabric_.loses_messages;
      from_.finish(&operation);
    } else if (fabric_.acts_now()) {
      to_.deliver(from_.pe, message, {});
      from_.finish(&operation);
    } else {
      from_.in_card(to_.pe, [&from = from_, &to = to_, message, &operation] {
        to.deliver(from.pe, message, {});
        from.finish_later(to.pe, &operation);
      });
    }
    from_.perhaps_poll();
  }
  void send_large(std::string_view head, std::string_view data,
                  engine::Operation& operation) override {
    from_.hold(operation);
    if (fabric_.failure != nullptr) return from_.finish(&operation, fabric_.failure);
    fabric_.inspect(data);
    const Body body{data, &from_, &operation, bodies_++, fetched_};
    from_.in_card(to_.pe, [&to = to_, head, body] { to.deliver(body.sender->pe, head, body); });
    from_.perhaps_poll();
  }

  std::unique_ptr<engine::Key> unpack(std::string_view packed) override {
    ++fabric_.keys_sent;
    auto key = std::make_unique<Key>();
    std::istringstream(std::string(packed)) >> key->offset >> key->bytes;
    return key;
  }
  void fence() override { is_fenced_ = true; }
  void put(const engine::Target& dest, std::string_view data,
           engine::Operation* operation) override {
    char* target = find(dest, data.size());
    fabric_.inspect(data);
    ++fabric_.native_puts;
    if (fabric_.setup.relaxes_order && data.size() > sizeof(uint64_t)) {
      start(operation, [&fabric = fabric_, target, data] {
        fabric.on_bus.emplace_back(
            [target, copy = std::string(data)] { copy.copy(target, copy.size()); });
      });
    } else if (operation != nullptr && fabric_.random.one_in(2)) {
      start(nullptr, [target, copy = std::string(data)] { copy.copy(target, copy.size()); });
      from_.hold(*operation);
      from_.finish_later(to_.pe, operation);
    } else {
      start(operation, [=] { data.copy(target, data.size()); });
    }
  }
  void get(std::span<char> dest, const engine::Target& source,
           engine::Operation* operation) override {
    const char* origin = find(source, dest.size());
    start(operation, [=] { std::memcpy(dest.data(), origin, dest.size()); });
  }
  bool atomic(const engine::Target& word, const engine::Amo& amo, void* result,
              engine::Operation* operation) override {
    const bool is_update =
        result == nullptr && (amo.op == SYSTOLE_ATOMIC_SWAP || amo.op == SYSTOLE_ATOMIC_ADD);
    const bool is_promised =
        amo.op == SYSTOLE_ATOMIC_CSWAP || (is_update && fabric_.setup.traits.has_native_updates);
    if (fabric_.setup.refuses_atomics && !is_promised) return false;
    start(operation, [target = find(word, amo.size), amo, result] {
      const uint64_t old = apply_amo(target, amo);
      if (result != nullptr) std::memcpy(result, &old, amo.size);
    });
    return true;
  }
  void flush(engine::Operation& operation) override {
    from_.hold(operation);
    if (last_native_ < fabric_.now && !fabric_.cards.is_due(last_native_) && fabric_.acts_now())
      return from_.finish(&operation);
    fabric_.cards.add(last_native_, [&from = from_, peer = to_.pe, &operation] {
      from.finish_later(peer, &operation);
    });
  }

 private:
  struct Key : engine::Key {
    size_t offset;
    size_t bytes;
  };

  char* find(const engine::Target& target, size_t bytes) {
    const auto& [place, key, offset] = target;
    const engine::Traits& traits = fabric_.setup.traits;
    const auto* range = static_cast<const Key*>(key);
    demand(place.pe == to_.pe && place.segment == 0 && bytes <= traits.largest_native &&
               (traits.key_grain == 0 ||
                (range->offset + offset == place.offset && offset + bytes <= range->bytes)),
           "a native operation is out of reach");
    return &fabric_.memory.at(place.pe).at(place.offset);
  }
  void start(engine::Operation* operation, const std::function<void()>& effect) {
    if (operation != nullptr) from_.hold(*operation);
    const Time time = fabric_.later(from_.pe, to_.pe);
    last_native_ = std::max(last_native_, time);
    fabric_.cards.add(time, [&from = from_, peer = to_.pe, operation, effect,
                             is_fenced = std::exchange(is_fenced_, false)] {
      if (is_fenced) from.fabric.drain_bus();
      effect();
      from.fabric.on_write();
      if (operation != nullptr) from.finish_later(peer, operation);
    });
    from_.perhaps_poll();
  }

  Fabric& fabric_;
  Worker& from_;
  Worker& to_;
  bool is_fenced_ = false;
  uint64_t bodies_ = 0;
  std::shared_ptr<uint64_t> fetched_ = std::make_shared<uint64_t>(0);
  Time last_native_{};
};

// One that never gets through. Its operations fail one by one, perhaps after it has been replaced.
class DeadConnection final : public engine::Connection {
 public:
  DeadConnection(Worker& from, int to, engine::Peer& peer) : from_(from), to_(to) {
    from.in_poll(to, [&peer, alive = std::weak_ptr(life_)] {
      if (!alive.expired()) peer.lose("no route");
    });
  }

  void send(std::string_view /*message*/, engine::Operation& operation) override {
    const std::weak_ptr alive = life_;
    from_.hold(operation);
    const Time delay = from_.fabric.random.one_in(2) ? 1s : 0s;
    from_.in_poll(to_, [&from = from_, &operation] { from.finish(&operation, "no route"); }, delay);
    from_.perhaps_poll();
    demand(!alive.expired(), "a connection was destroyed inside its own send");
  }
  void send_large(std::string_view, std::string_view, engine::Operation&) override {
    demand(false, "a body was entrusted to a connection that never worked");
  }

 private:
  Worker& from_;
  int to_;
  std::shared_ptr<int> life_ = std::make_shared<int>();
};

inline std::unique_ptr<engine::Connection> Worker::connect(int to, std::string_view address,
                                                           engine::Peer& peer) {
  if (!fabric.setup.has_addresses)
    return std::make_unique<Connection>(*this, *fabric.workers.at(cat(to, name_)));
  if (fabric.refuses_connections) return std::make_unique<DeadConnection>(*this, to, peer);
  if (fabric.setup.dead_connections > 0 && !fabric.random.one_in(4)) {
    --fabric.setup.dead_connections;
    return std::make_unique<DeadConnection>(*this, to, peer);
  }
  return std::make_unique<Connection>(*this, *fabric.workers.at(std::string(address)));
}

class Adapter final : public engine::Adapter {
 public:
  Adapter(Fabric& fabric, int pe) : fabric_(fabric), pe_(pe) {}

  engine::Traits traits() const override { return fabric_.setup.traits; }
  std::unique_ptr<engine::Worker> make_worker(engine::Inbox& inbox, engine::Purpose) override {
    return std::make_unique<Worker>(fabric_, pe_, cat("/", workers_++), inbox);
  }
  bool enable_rma() override { return fabric_.setup.native_rma; }
  bool wants_native_atomics() const override { return fabric_.setup.native_atomics; }

 private:
  Fabric& fabric_;
  int pe_;
  int workers_ = 0;
};

}  // namespace mock
