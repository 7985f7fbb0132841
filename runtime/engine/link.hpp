// The state between a port of this PE and one of a peer. All of it needs the port's lock.
#pragma once

#include <systole/mca/channel.h>

#include <array>
#include <deque>
#include <list>
#include <map>
#include <optional>

#include "keys.hpp"
#include "memory.hpp"

namespace systole::engine {

class Link;
class Port;

using Request = systole_channel_request_t;

// An operation of a link's. It ends its own life.
class Task : public Operation {
 public:
  explicit Task(Link& owner) : link(&owner) {}
  virtual ~Task() = default;
  // As the adapter is given it.
  Task& begin();
  void finish(const char* error = nullptr) final;

  Link* link;
  // Each of these may be null, and else learns of success.
  bool* done = nullptr;
  Request* request = nullptr;

 private:
  virtual bool matters() const { return true; }
  virtual void succeed() {}
  virtual void release() { delete this; }
};

// A batch, or a head with its body.
struct Message : Task {
  using Task::Task;

  std::string_view front;
  std::string_view body;
};

struct Batch final : Message {
  using Message::Message;
  void release() override;

  size_t used;
  std::array<char, kLargestMessage> data;
};

// A point in what a link was asked to do.
struct Mark {
  uint64_t messages = 0;
  uint64_t native = 0;
};

class Link final : public Peer {
 public:
  Link(Port& owner, int peer) : port(owner), pe(peer) {}

  // ---- Its life (connect.cpp) ----

  bool has_connection() const { return connection_ != nullptr; }
  bool is_open() const { return is_open_; }
  void connect(std::string_view address);
  void lose(std::string_view why) override;
  void say_goodbye();
  void disconnect();

  // ---- Sending (send.cpp) ----

  // Adds a record to the batch, and returns the room for its payload.
  char* append(const Record& record) {
    const size_t bytes = sizeof record + padded(record.bytes);
    if (batch_ == nullptr || bytes > kLargestMessage - batch_->used) [[unlikely]]
      begin_batch();
    char* at = batch_->data.data() + batch_->used;
    batch_->used += bytes;
    std::memcpy(at, &record, sizeof record);
    return at + sizeof record;
  }
  void append(Record record, std::string_view payload) {
    record.bytes = static_cast<uint32_t>(payload.size());
    systole_mca_copy(append(record), payload.data(), payload.size());
  }
  // A put or a reply, in records or as a body. Tells `done` and `request` when the data is free.
  void send_data(Record record, std::string_view data, bool as_body, bool* done = nullptr,
                 Request* request = nullptr);
  void send_body(const Record& record, const Offer& offer, std::string_view body, bool* done,
                 Request* request);
  // After a record that asks for a reply.
  void expect_reply(void* dest, size_t bytes, Request* request = nullptr) {
    replies_.push_back({{static_cast<char*>(dest), bytes}, request});
  }

  bool is_gathering() const { return batch_ != nullptr; }
  bool is_backlogged() const { return batches_queued_ != 0; }
  void send_batch();
  // The same, unless an earlier one is still queued: then it may as well fill further.
  void send_gathered() {
    if (!is_backlogged()) send_batch();
  }
  // Does what was left for the port's next round. Whether anything moved.
  bool advance();
  bool needs_advance() const {
    return is_gathering() || !early_.empty() || !signals.empty() || !unsent_.empty() || retry_at_;
  }

  // ---- Native operations (send.cpp) ----

  // Nothing if the key has yet to come, which this asks for.
  std::optional<Reach> reach(systole_mca_remote_t place);
  // The connection, for starting one. It must be open.
  Connection& native();
  // A copy of at most kLargestMessage bytes, for a put that starts before the next mark.
  std::string_view stage(std::string_view data);

  // ---- Completion (send.cpp) ----

  void owe_message() { messages_unmarked_ = true; }
  void owe_native() { native_unmarked_ = true; }
  // Asks for word that all that is owed so far is complete.
  Mark mark();
  bool has_reached(Mark mark) const {
    return reached_.messages >= mark.messages && reached_.native >= mark.native;
  }
  bool owes() const {
    return messages_unmarked_ || native_unmarked_ || !has_reached(marked_) || !signals.empty();
  }

  // As `settled` in mca.h. Unlike a mark, this also covers packets and the end of each fetch.
  bool settle();
  void unsettle() { unsettled_ = true; }

  // ---- Receiving (serve.cpp) ----

  void arrive(const Envelope& envelope, std::string_view rest, void* ticket);
  // Later messages may overtake the body only if it is a packet's.
  void fetch(void* ticket, std::span<char> dest, Request* request);

  Port& port;
  const int pe;

  // The port's.
  bool is_listed = false;  // for `advance`
  bool is_listed_as_owing = false;
  bool is_shared = false;  // some of the program's operations on this peer go another way
  bool is_in_use = false;  // the program has started operations on it
  bool fences_body = false;
  bool has_new_fence = false;  // since the last operation
  bool is_streaming = false;   // the last batch was sent because it was full
  uint64_t fences = 0;         // how many of the port's it has honoured
  bool follows_flush = false;  // no native operation has started since
  unsigned small_puts = 0;     // since a fence or quiet
  size_t unpaced = 0;          // bytes since `pace` was marked
  Mark pace;

  // Signals that wait for their data, which has taken another way.
  struct Signal {
    std::optional<Mark> after;
    std::function<void()> send;
  };
  std::list<Signal> signals;
  uint64_t signals_sent = 0;

  // The channel's.
  size_t window_used = 0;
  size_t credit_due = 0;
  uint64_t offers_made = 0;
  std::map<uint64_t, Request*> offers;

 private:
  friend Batch;

  struct Reply {
    std::span<char> dest;
    Request* request;
  };
  // A message that came before its turn.
  struct Early {
    Kind kind;
    std::string rest;
    void* ticket;
  };

  void greet(Kind kind);
  void hear_greeting(const Envelope& envelope, std::string_view address);

  void begin_batch();
  Envelope next_envelope(Kind kind);
  void send(Message& message);
  void hand_over(Message& message);
  void flush();

  bool is_due(uint32_t sequence, Kind kind) const;
  bool take_early();
  void watch_gap();
  void take_message(Kind kind, std::string_view rest, void* ticket);
  void take_head(std::string_view rest, void* ticket);
  void serve(const Record& record, std::string_view payload);
  void serve_atomic(const Record& record, std::string_view payload);
  void send_keys(int segment, size_t known, size_t needed);
  Reply take_reply(size_t bytes);

  std::unique_ptr<Connection> connection_;
  std::string address_;
  bool has_heard_ = false;
  bool is_open_ = false;
  std::vector<Message*> unsent_;  // until it is open
  uint32_t tries_ = 0;
  uint32_t peers_tries_ = 0;
  Clock::time_point first_try_;
  std::optional<Clock::time_point> retry_at_;

  std::unique_ptr<Batch> batch_;
  std::unique_ptr<Batch> staged_;
  size_t batches_queued_ = 0;
  uint32_t sent_ = 0;
  std::deque<Reply> replies_;
  Keys keys_;

  bool messages_unmarked_ = false;
  bool native_unmarked_ = false;
  bool unsettled_ = false;
  Mark marked_;
  Mark reached_;
  Clock::time_point next_reminder_;

  uint32_t taken_ = 0;
  size_t fetching_ = 0;
  size_t landing_ = 0;  // of those, the bodies that later messages must not overtake
  std::map<uint32_t, Early> early_;
  std::optional<Clock::time_point> gap_since_;  // the next message is missing, and a later is here
};

}  // namespace systole::engine
