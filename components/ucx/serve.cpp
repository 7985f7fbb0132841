// The receiving half of a link. UCX promises no order among active messages, so it is restored
// here.
#include "network.hpp"

namespace ucx {
namespace {

template <class T>
T read(const char* from, size_t bytes = sizeof(T)) {
  T value{};
  std::memcpy(&value, from, std::min(bytes, sizeof value));
  return value;
}

}  // namespace

bool Link::is_due(const Envelope& envelope) const {
  return envelope.sequence == taken_ &&
         (landing_ == 0 || (envelope.body != Body::kParcel && !envelope.fenced));
}

void Link::arrive(const Envelope& envelope, void* data, size_t bytes, bool at_sender) {
  if (!taking_ && is_due(envelope)) {
    take(envelope, data, bytes, at_sender);
    take_early();
  } else if (at_sender) {
    early_.emplace(envelope.sequence, Early{envelope, data, bytes});
  } else {
    early_.emplace(envelope.sequence,
                   Early{envelope, nullptr, bytes, {static_cast<char*>(data), bytes}});
  }
}

void Link::take_early() {
  while (!taking_ && !early_.empty()) {
    const auto next = early_.find(taken_);
    if (next == early_.end() || !is_due(next->second.envelope)) return;
    Early early = std::move(early_.extract(next).mapped());
    const bool at_sender = early.descriptor != nullptr;
    take(early.envelope, at_sender ? early.descriptor : early.body.data(), early.bytes, at_sender);
  }
}

void Link::take(const Envelope& envelope, void* data, size_t bytes, bool at_sender) {
  struct Landing : Operation {
    void succeeded() override {
      --link->landing_;
      link->take_early();
    }
  };

  if (at_sender == (envelope.body == Body::kParcel)) {
    fatal("a message from PE ", pe, " did not come by the protocol that was asked of UCX");
  }
  ++taken_;
  taking_ = true;
  if (envelope.body == Body::kParcel) {
    const char* at = static_cast<const char*>(data);
    for (const char* end = at + bytes; at < end;) {
      const auto left = static_cast<size_t>(end - at);
      const auto record = left >= sizeof(Record) ? read<Record>(at) : Record{};
      if (sizeof record + record.bytes > left) fatal("a message from PE ", pe, " is cut short");
      serve(record, at + sizeof record);
      at += sizeof record + padded(record.bytes);
    }
  } else if (envelope.body == Body::kPacket) {
    port.network.mailbox.offer(*this, envelope, data);
  } else {
    char* dest = envelope.body == Body::kPut
                     ? port.network.memory.writable(pe, envelope.segment, envelope.place, bytes)
                     : reinterpret_cast<char*>(envelope.place);
    ++landing_;
    // Release: whoever sees this put sees the earlier ones.
    std::atomic_thread_fence(std::memory_order_release);
    fetch(data, dest, bytes, new Landing);
  }
  taking_ = false;
}

void Link::serve(const Record& record, const char* payload) {
  Network& network = port.network;
  switch (record.op) {
    case Op::kHello:
      if (!has_address_) connect({payload, record.bytes});
      return;
    case Op::kPut:
      store(network.memory.writable(pe, record.segment, record.place, record.bytes), payload,
            record.bytes);
      return;
    case Op::kGet: serve_get(record, payload); return;
    case Op::kAtomic: serve_atomic(record, payload); return;
    case Op::kReply:
      std::memcpy(reinterpret_cast<void*>(record.place), payload, record.bytes);
      return;
    case Op::kConfirm:
      // The origin may next tell a third PE, or this PE's own thread, to look at what it put.
      std::atomic_thread_fence(std::memory_order_seq_cst);
      append({.op = Op::kConfirmed, .place = record.place});
      return;
    case Op::kConfirmed: reached_.messages = record.place; return;
    case Op::kPacket:
      network.mailbox.deliver(*this, record.place, read<uint64_t>(payload),
                              {payload + sizeof(uint64_t), record.bytes - sizeof(uint64_t)});
      return;
    case Op::kCredit: window_used -= record.place; return;
    case Op::kAskKey: {
      const std::string& key = network.memory.key(pe, {record.segment, record.place});
      append({.op = Op::kKey, .segment = record.segment, .place = record.place}, key.data(),
             key.size());
      return;
    }
    case Op::kKey: {
      if (endpoint_ == nullptr) return;
      Key& key = keys_[{record.segment, record.place}];
      key.address = read<uint64_t>(payload);
      check(ucp_ep_rkey_unpack(endpoint_, payload + sizeof key.address, &key.handle),
            "ucp_ep_rkey_unpack");
      return;
    }
    case Op::kGoodbye: network.expect_losses(); return;
  }
  fatal("a message from PE ", pe, " has a record of the unknown kind ",
        static_cast<int>(record.op));
}

void Link::serve_get(const Record& record, const char* payload) {
  const auto [reply_to, bytes] = read<GetRequest>(payload);
  const char* source = port.network.memory.readable(pe, record.segment, record.place, bytes);
  if (bytes < static_cast<uint64_t>(settings().zero_copy)) {
    append_data({.op = Op::kReply, .place = reply_to}, source, bytes);
  } else {
    send_body({.body = Body::kReply, .place = reply_to}, source, bytes, new Sending(nullptr));
  }
}

void Link::serve_atomic(const Record& record, const char* payload) {
  const auto request = read<AtomicRequest>(payload, record.bytes);
  const Memory& memory = port.network.memory;
  const size_t size = record.word_size == 4 ? 4 : 8;
  const char* word = record.amo == Amo::kFetch
                         ? memory.readable(pe, record.segment, record.place, size)
                         : memory.writable(pe, record.segment, record.place, size);
  const uint64_t old =
      apply(record.amo, const_cast<char*>(word), size, request.value, request.expected);
  if (request.reply_to != 0)
    append({.op = Op::kReply, .place = request.reply_to}, &old, sizeof old);
}

}  // namespace ucx
