// The receiving half of a link: it restores the order of messages, checks them and serves them.
#include <systole/mca/support/silence.hpp>
#include <utility>

#include "port.hpp"

namespace systole::engine {

bool Link::is_due(uint32_t sequence, Kind kind) const {
  return sequence == taken_ && (landing_ == 0 || kind == Kind::kHead);
}

void Link::arrive(const Envelope& envelope, std::string_view rest, void* ticket) {
  if (envelope.kind > Kind::kWelcome) refuse(pe, "is of an unknown kind");
  if (envelope.kind >= Kind::kHello) return hear_greeting(envelope, rest);
  if (!has_connection()) {
    if (!port.worker().address().empty()) refuse(pe, "came before its greeting");
    connect({});
  }
  if (!port.defers_arrivals && is_due(envelope.sequence, envelope.kind))
    return take_message(envelope.kind, rest, ticket);
  if (static_cast<int32_t>(envelope.sequence - taken_) < 0 ||
      !early_.emplace(envelope.sequence, Early{envelope.kind, std::string(rest), ticket}).second) {
    refuse(pe, "came twice");
  }
  port.list(*this);
}

bool Link::take_early() {
  for (bool moved = false;; moved = true) {
    const auto next = early_.find(taken_);
    if (next == early_.end() || !is_due(taken_, next->second.kind)) return moved;
    const Early early = std::move(early_.extract(next).mapped());
    take_message(early.kind, early.rest, early.ticket);
  }
}

void Link::watch_gap() {
  const std::chrono::seconds timeout(services->job->peer_timeout);
  if (early_.contains(taken_) || timeout.count() == 0) return;
  const auto now = Clock::now();
  if (!gap_since_) gap_since_ = now;
  if (now - *gap_since_ > longest_silence(timeout)) port.lose(pe, "a message from it never came");
}

void Link::take_message(Kind kind, std::string_view rest, void* ticket) {
  ++taken_;
  gap_since_.reset();
  const bool was_busy = std::exchange(port.defers_arrivals, true);
  if (kind != Kind::kBatch) take_head(rest, ticket);
  while (kind == Kind::kBatch && !rest.empty()) {
    const auto record = take<Record>(rest, pe);
    if (padded(record.bytes) > rest.size()) refuse(pe, "is cut short");
    serve(record, rest.substr(0, record.bytes));
    rest.remove_prefix(padded(record.bytes));
  }
  port.defers_arrivals = was_busy;
}

void Link::take_head(std::string_view rest, void* ticket) {
  const auto record = take<Record>(rest, pe);
  const auto offer = take<Offer>(rest, pe);
  if (offer.bytes == 0) refuse(pe, "announces an empty body");
  if (record.op == Op::kOffer) {
    port.packets.offer(*this, record.place, offer, ticket);
  } else if (record.op == Op::kPut) {
    ++port.accesses;
    char* dest = port.network.memory.find({pe, record.segment, record.place}, offer.bytes, true);
    // Release: whoever sees this put sees the earlier ones.
    std::atomic_thread_fence(std::memory_order_release);
    fetch(ticket, {dest, offer.bytes}, nullptr);
  } else if (record.op == Op::kReply) {
    const Reply reply = take_reply(offer.bytes);
    fetch(ticket, reply.dest, reply.request);
  } else {
    refuse(pe, "has a body where none belongs");
  }
}

void Link::fetch(void* ticket, std::span<char> dest, Request* request) {
  struct Fetch : Task {
    using Task::Task;
    void succeed() override {
      --link->fetching_;
      if (request == nullptr) --link->landing_;
      link->unsettle();  // the network may have yet to tell the sender
    }
  };

  ++fetching_;
  if (request == nullptr) ++landing_;
  auto* task = new Fetch(*this);
  task->request = request;
  port.worker().fetch(pe, ticket, dest, task->begin());
}

// The request comes with the last part only.
Link::Reply Link::take_reply(size_t bytes) {
  if (replies_.empty() || bytes > replies_.front().dest.size())
    refuse(pe, "has a reply that was not asked for");
  Reply reply = replies_.front();
  if (bytes == reply.dest.size()) {
    replies_.pop_front();
    return reply;
  }
  replies_.front().dest = reply.dest.subspan(bytes);
  return {reply.dest.first(bytes), nullptr};
}

void Link::serve(const Record& record, std::string_view payload) {
  Network& network = port.network;
  const systole_mca_remote_t place{pe, record.segment, record.place};
  if (record.op <= Op::kFetch || record.op == Op::kConfirm) ++port.accesses;
  switch (record.op) {
    case Op::kPut: return store(network.memory.find(place, payload.size(), true), payload);
    case Op::kGet: {
      const auto bytes = take<uint64_t>(payload, pe);
      const std::string_view data(network.memory.find(place, bytes, false), bytes);
      return send_data({.op = Op::kReply}, data, network.is_body(data));
    }
    case Op::kUpdate:
    case Op::kFetch: return serve_atomic(record, payload);
    case Op::kReply: {
      const Reply reply = take_reply(payload.size());
      systole_mca_copy(reply.dest.data(), payload.data(), payload.size());
      if (reply.request != nullptr) systole_channel_complete(reply.request);
      return;
    }
    case Op::kConfirm:
      // The origin may next tell a third PE, or this PE's own thread, to look at what it put.
      std::atomic_thread_fence(std::memory_order_seq_cst);
      append({.op = Op::kConfirmed, .place = record.place});
      return;
    case Op::kConfirmed:
      if (record.place > marked_.messages || record.place <= reached_.messages)
        refuse(pe, "confirms what was not sent");
      reached_.messages = record.place;
      return;
    case Op::kPacket: {
      const auto tag = take<uint64_t>(payload, pe);
      return port.packets.deliver(*this, record.place, tag, payload);
    }
    case Op::kOffer:
      return port.packets.offer(*this, record.place, take<Offer>(payload, pe), std::nullopt);
    case Op::kAccept: return port.packets.send_accepted(*this, record.place);
    case Op::kCredit:
      if (record.place > window_used) refuse(pe, "returns more credit than was spent");
      window_used -= record.place;
      return;
    case Op::kAskKeys: return send_keys(record.segment, record.place, take<uint64_t>(payload, pe));
    case Op::kKey: {
      const auto bytes = take<uint64_t>(payload, pe);
      return keys_.add({pe, record.segment, record.place}, bytes, connection_->unpack(payload));
    }
    case Op::kGoodbye: return network.expect_losses();
  }
  refuse(pe, "has a record of an unknown kind");
}

void Link::send_keys(int segment, size_t known, size_t needed) {
  for (const auto& range :
       port.registry.cover(port.network, port.worker(), {pe, segment, needed})) {
    if (range.offset < known) continue;
    append(record_for(Op::kKey, {pe, segment, range.offset}),
           cat(bytes_of(uint64_t{range.bytes}), range.packed));
  }
}

void Link::serve_atomic(const Record& record, std::string_view payload) {
  const size_t size = record.word_size;
  if (record.amo > SYSTOLE_ATOMIC_XOR || (size != 4 && size != 8))
    refuse(pe, "has an unknown atomic operation");
  Amo amo{static_cast<systole_atomic_op_t>(record.amo), size, take<uint64_t>(payload, pe)};
  if (amo.op == SYSTOLE_ATOMIC_CSWAP) amo.expected = take<uint64_t>(payload, pe);
  char* word = port.network.memory.find({pe, record.segment, record.place}, size,
                                        amo.op != SYSTOLE_ATOMIC_FETCH);
  if (reinterpret_cast<uintptr_t>(word) % size != 0) refuse(pe, "names a word that is not aligned");
  apply(word, amo,
        record.op == Op::kFetch ? append({.op = Op::kReply, .bytes = record.word_size}) : nullptr);
}

}  // namespace systole::engine
