// The connection between a worker of this PE and one of a peer. All of it needs the port's lock.
#pragma once

#include <array>
#include <string_view>

#include "memory.hpp"

namespace ucx {

class Link;
class Port;

// Something that UCX does for a link. The link ends its life.
struct Operation : Pinned {
  virtual ~Operation() = default;
  virtual void succeeded() {}
  virtual void release() { delete this; }

  Link* link = nullptr;
  bool fetches = false;
};

// Sets a flag, if there is one, for which the caller waits.
struct Flagged : Operation {
  explicit Flagged(bool* flag) : done(flag) {}
  void succeeded() override {
    if (done != nullptr) *done = true;
  }

  bool* done;
};

// UCX reads the envelope until the send is complete.
struct Sending : Flagged {
  using Flagged::Flagged;

  Envelope envelope{};
};

struct Parcel : Sending {
  Parcel() : Sending(nullptr) {}
  void release() override;

  size_t used = 0;
  std::array<char, kParcelBytes> data;
};

// A point in what a link was asked to do.
struct Mark {
  uint64_t messages = 0;
  uint64_t native = 0;
};

struct Key {
  uint64_t address = 0;
  ucp_rkey_h handle = nullptr;  // null until the peer has answered
};

class Link : Pinned {
 public:
  Link(Port& owner, int peer) : port(owner), pe(peer) {}

  // ---- Its life (link.cpp) ----

  bool has_address() const { return has_address_; }
  void connect(const std::string& address);
  // Connects, and tells the peer how to answer.
  void introduce(const std::string& address);
  void say_goodbye();

  // ---- Sending (link.cpp) ----

  // Adds a record to the parcel, and returns the room for its payload.
  char* append(const Record& record) {
    const size_t bytes = sizeof record + padded(record.bytes);
    if (parcel_ == nullptr || bytes > kParcelBytes - parcel_->used) [[unlikely]]
      begin_parcel();
    char* at = parcel_->data.data() + parcel_->used;
    parcel_->used += bytes;
    std::memcpy(at, &record, sizeof record);
    return at + sizeof record;
  }
  void append(Record record, const void* payload, size_t bytes) {
    record.bytes = static_cast<uint32_t>(bytes);
    std::memcpy(append(record), payload, bytes);
  }
  // Records for any number of bytes, to `record.place` and on.
  void append_data(Record record, const char* data, size_t bytes);

  // Sends the parcel, unless an earlier one is still queued: then it may as well fill further.
  void send_gathered();
  bool is_gathering() const { return parcel_ != nullptr; }
  // The operation succeeds when the data may be reused.
  void send_body(const Envelope& envelope, const void* data, size_t bytes, Sending* operation);

  // Starts `call(endpoint, parameters)`, which is one of UCP's.
  template <class Call>
  void start(Operation* operation, const Call& call) {
    ucp_request_param_t params = begin(operation);
    began(operation,
          endpoint_ != nullptr ? call(endpoint_, params) : UCS_STATUS_PTR(UCS_ERR_NOT_CONNECTED));
  }
  // Fetches a body that waits at its sender.
  void fetch(void* descriptor, void* dest, size_t bytes, Operation* operation);

  // ---- Completion (link.cpp) ----

  void owe_message() { messages_unmarked_ = true; }
  void owe_native() { native_unmarked_ = true; }
  // Asks for word that all that is owed so far is complete.
  Mark mark();
  bool has_reached(Mark mark) const {
    return reached_.messages >= mark.messages && reached_.native >= mark.native;
  }
  bool owes() const { return messages_unmarked_ || native_unmarked_ || !has_reached(marked_); }

  // As `settled` in mca.h. Unlike a mark, this also covers packets and the end of each fetch.
  bool settle();
  void unsettle() { unsettled_ = true; }

  // Asks the peer on first use.
  const Key& key(Region region);

  // ---- Receiving (serve.cpp) ----

  // `data` is the body, or if `at_sender` the descriptor with which to fetch it.
  void arrive(const Envelope& envelope, void* data, size_t bytes, bool at_sender);

  Port& port;
  const int pe;

  // The port's.
  bool listed_as_gathering = false;
  bool listed_as_owing = false;
  bool in_use = false;  // the program has started operations on it
  bool shared = false;  // some of the program's operations on this peer go another way
  bool fenced = false;  // since the last body
  uint64_t fences = 0;  // how many of the port's it has honoured
  size_t unpaced = 0;   // bytes since `pace` was marked
  Mark pace;

  // The channel's.
  size_t window_used = 0;
  size_t credit_due = 0;

 private:
  friend Parcel;

  // A message that came before its turn.
  struct Early {
    Envelope envelope;
    void* descriptor;
    size_t bytes;
    std::string body;
  };

  static void on_error(void* link, ucp_ep_h endpoint, ucs_status_t status);
  static void on_sent(void* request, ucs_status_t status, void* operation);
  static void on_fetched(void* request, ucs_status_t status, size_t bytes, void* operation);
  ucp_request_param_t begin(Operation* operation);
  void began(Operation* operation, ucs_status_ptr_t result);
  void finish(Operation* operation, ucs_status_t status);
  void begin_parcel();
  void send_parcel();
  void send(const void* data, size_t bytes, uint32_t protocol, Sending* operation);

  bool is_due(const Envelope& envelope) const;
  void take_early();
  void take(const Envelope& envelope, void* data, size_t bytes, bool at_sender);
  void serve(const Record& record, const char* payload);
  void serve_get(const Record& record, const char* payload);
  void serve_atomic(const Record& record, const char* payload);

  bool has_address_ = false;
  ucp_ep_h endpoint_ = nullptr;
  std::unique_ptr<Parcel> parcel_;
  size_t parcels_queued_ = 0;
  uint32_t sent_ = 0;

  bool messages_unmarked_ = false;
  bool native_unmarked_ = false;
  bool unsettled_ = false;
  size_t fetching_ = 0;
  Mark marked_;
  Mark reached_;
  std::map<Region, Key> keys_;

  uint32_t taken_ = 0;
  size_t landing_ = 0;  // bodies that are being fetched, which later messages must not overtake
  bool taking_ = false;
  std::map<uint32_t, Early> early_;
};

}  // namespace ucx
