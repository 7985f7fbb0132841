// The sending half of a link.
#include <utility>

#include "port.hpp"

namespace systole::engine {

Task& Task::begin() {
  ++link->port.unfinished;
  return *this;
}

// Whoever waits for an operation that failed goes on waiting, until the job ends.
void Task::finish(const char* error) {
  --link->port.unfinished;
  if (error != nullptr) {
    if (matters()) link->lose(error);
  } else {
    succeed();
    if (done != nullptr) *done = true;
    if (request != nullptr) systole_channel_complete(request);
  }
  release();
}

void Batch::release() {
  --link->batches_queued_;
  link->port.recycle(std::unique_ptr<Batch>(this));
}

void Link::begin_batch() {
  const bool was_full = is_gathering();
  send_batch();
  is_streaming = was_full;
  batch_ = port.new_batch(*this);
  batch_->used = sizeof(Envelope);
  port.list(*this);
}

Envelope Link::next_envelope(Kind kind) { return {my_pe(), sent_++, port.number, kind}; }

void Link::send_batch() {
  Batch* batch = batch_.release();
  if (batch == nullptr) return;
  is_streaming = false;
  ++batches_queued_;
  bytes_of(next_envelope(Kind::kBatch)).copy(batch->data.data(), sizeof(Envelope));
  batch->front = {batch->data.data(), batch->used};
  send(*batch);
}

void Link::send_data(Record record, std::string_view data, bool as_body, bool* done,
                     Request* request) {
  if (as_body) return send_body(record, {.bytes = data.size()}, data, done, request);
  do {  // an empty packet has a reply too
    const std::string_view piece = data.substr(0, kLargestPayload);
    append(record, piece);
    record.place += piece.size();
    data.remove_prefix(piece.size());
  } while (!data.empty());
  if (done != nullptr) *done = true;
  if (request != nullptr) systole_channel_complete(request);
}

void Link::send_body(const Record& record, const Offer& offer, std::string_view body, bool* done,
                     Request* request) {
  struct Large : Message {
    using Message::Message;
    Head head;
  };

  send_batch();
  const bool is_fenced = record.op == Op::kPut && std::exchange(fences_body, false);
  auto* large = new Large(*this);
  large->head = {next_envelope(is_fenced ? Kind::kFencedHead : Kind::kHead), record, offer};
  large->front = bytes_of(large->head);
  large->body = body;
  large->done = done;
  large->request = request;
  send(*large);
}

void Link::send(Message& message) {
  if (is_open_) return hand_over(message);
  unsent_.push_back(&message);
  port.list(*this);
}

void Link::hand_over(Message& message) {
  const bool was_busy = std::exchange(port.defers_arrivals, true);
  if (message.body.empty()) {
    connection_->send(message.front, message.begin());
  } else {
    connection_->send_large(message.front, message.body, message.begin());
  }
  port.defers_arrivals = was_busy;
}

bool Link::advance() {
  if (retry_at_ && Clock::now() >= *retry_at_) connect(address_);
  bool moved = take_early();
  if (!early_.empty()) watch_gap();
  for (; !signals.empty(); signals.pop_front(), ++signals_sent) {
    Signal& signal = signals.front();
    if (!signal.after) signal.after = mark();
    if (!has_reached(*signal.after)) break;
    follows_flush |= signal.after->native != 0;
    signal.send();
    moved = true;
  }
  moved |= is_gathering() && !is_backlogged();
  send_gathered();
  return moved;
}

std::optional<Reach> Link::reach(systole_mca_remote_t place) {
  const Traits& traits = port.network.traits;
  if (traits.key_grain == 0) {
    if (!is_open()) return std::nullopt;
    return Reach{{place}, traits.largest_native};
  }
  if (const auto found = keys_.find(place, traits.largest_native)) return found;
  if (const auto from = keys_.ask(place))
    append(record_for(Op::kAskKeys, {pe, place.segment, *from}), bytes_of(uint64_t{place.offset}));
  return std::nullopt;
}

Connection& Link::native() {
  if (std::exchange(follows_flush, false)) connection_->fence();
  return *connection_;
}

std::string_view Link::stage(std::string_view data) {
  if (staged_ && data.size() > kLargestMessage - staged_->used) flush();
  if (!staged_) {
    staged_ = port.new_batch(*this);
    staged_->used = 0;
  }
  char* copy = staged_->data.data() + staged_->used;
  staged_->used = std::min(staged_->used + padded(data.size()), kLargestMessage);
  return {copy, data.copy(copy, data.size())};
}

void Link::flush() {
  struct Flush : Task {
    using Task::Task;
    void succeed() override {
      link->reached_.native = std::max(link->reached_.native, number);
      link->follows_flush = true;
      if (staged) link->port.recycle(std::move(staged));
    }

    uint64_t number;
    std::unique_ptr<Batch> staged;
  };

  native_unmarked_ = false;
  auto* task = new Flush(*this);
  task->number = ++marked_.native;
  task->staged = std::move(staged_);
  connection_->flush(task->begin());
}

Mark Link::mark() {
  if (std::exchange(messages_unmarked_, false)) {
    append({.op = Op::kConfirm, .place = ++marked_.messages});
    send_gathered();
  }
  if (native_unmarked_) flush();
  return marked_;
}

bool Link::settle() {
  if (std::exchange(unsettled_, false)) owe_message();
  const Mark owed = mark();
  // A network that replaces a broken connection by itself may lose messages. A later one shows it.
  constexpr std::chrono::seconds kBetweenReminders{5};
  const auto now = Clock::now();
  if (has_reached(owed)) {
    next_reminder_ = {};
  } else if (now >= next_reminder_) {
    if (next_reminder_ != Clock::time_point()) owe_message();
    next_reminder_ = now + kBetweenReminders;
  }
  return has_reached(owed) && fetching_ == 0 && signals.empty();
}

}  // namespace systole::engine
