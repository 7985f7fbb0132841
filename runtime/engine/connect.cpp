// How a link begins and ends. An outage may make a new connection fail, where one that works only
// waits, so the two ends greet each other before they entrust data to it.
#include <systole/mca/support/silence.hpp>
#include <utility>

#include "port.hpp"

namespace systole::engine {
namespace {

constexpr std::chrono::milliseconds kBetweenTries{500};
constexpr uint32_t kMostTries = 1U << 16U;

}  // namespace

void Link::connect(std::string_view address) {
  if (!has_connection()) {
    address_ = address;
    first_try_ = Clock::now();
  }
  // A network may pair the n-th connections of the two ends, and the peer's earlier ones are dead.
  do {
    ++tries_;
    connection_ = port.worker().connect(pe, address_, *this);
  } while (tries_ < peers_tries_);
  retry_at_.reset();
  is_open_ = address_.empty();
  if (!is_open_) greet(has_heard_ ? Kind::kHelloBack : Kind::kHello);
}

void Link::greet(Kind kind) {
  struct Greeting : Message {
    using Message::Message;
    bool matters() const override { return link->tries_ == tries; }

    uint32_t tries;
    std::string text;
  };

  auto* greeting = new Greeting(*this);
  greeting->tries = tries_;
  greeting->text =
      cat(bytes_of(Envelope{my_pe(), tries_, port.number, kind}), port.worker().address());
  greeting->front = greeting->text;
  hand_over(*greeting);
}

void Link::hear_greeting(const Envelope& envelope, std::string_view address) {
  if (address.empty() || envelope.sequence > kMostTries) refuse(pe, "is no greeting");
  has_heard_ = true;
  peers_tries_ = std::max(peers_tries_, envelope.sequence);
  if (!has_connection()) return connect(address);
  if (!is_open_ && (retry_at_ || tries_ < peers_tries_)) {
    retry_at_ = Clock::now();  // not at once: this may be inside a call of the old connection
    return port.list(*this);
  }
  if (envelope.kind != Kind::kHello) is_open_ = true;
  if (envelope.kind != Kind::kWelcome) greet(is_open_ ? Kind::kWelcome : Kind::kHelloBack);
  if (!is_open_) return;
  for (Message* message : std::exchange(unsent_, {})) hand_over(*message);
}

void Link::lose(std::string_view why) {
  const std::chrono::seconds timeout(services->job->peer_timeout);
  const auto now = Clock::now();
  if (is_open_ || tries_ == kMostTries ||
      (timeout.count() != 0 && now - first_try_ > longest_silence(timeout))) {
    port.lose(pe, why);
  } else if (!retry_at_) {
    retry_at_ = now + kBetweenTries;
    port.list(*this);
  }
}

void Link::say_goodbye() {
  if (!is_open_) return;
  append({.op = Op::kGoodbye});
  send_batch();
}

void Link::disconnect() {
  for (const auto& [sequence, early] : early_) {
    if (early.kind != Kind::kBatch) port.worker().discard(early.ticket);
  }
  for (Message* message : unsent_) delete message;
  keys_.clear();
  connection_.reset();
}

}  // namespace systole::engine
