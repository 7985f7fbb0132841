#include "wire.hpp"

#include <systole/mca/copy.h>

#include <cstring>

namespace mpi {
namespace {

// Large payloads match in the order of their records, as MPI's messages do not overtake.
enum Tag { kBatchTag, kPayloadTag };

// Under the 64 KiB that Open MPI sends over TCP without a handshake.
constexpr size_t kBatchBytes = 60 << 10;
static_assert(sizeof(Record) + kLargestInline <= kBatchBytes);
// A synchronous send ends only when the peer has taken it and all before it, which bounds what
// MPI has to hold for a peer that is busy.
constexpr uint64_t kSynchronousEvery = 32;
constexpr size_t kMostSpare = 64;

template <class Start>
std::vector<MPI_Request> in_pieces(size_t bytes, const Start& start) {
  std::vector<MPI_Request> pieces;
  for (size_t at = 0; at < bytes; at += kPiece) {
    start(at, static_cast<int>(std::min(kPiece, bytes - at)), &pieces.emplace_back());
  }
  return pieces;
}

}  // namespace

bool Wire::Transfer::is_over(int pe) {
  while (!pieces.empty() && test(pieces.back(), "exchange data with", pe)) pieces.pop_back();
  return pieces.empty();
}

Wire::Wire()
    : comm_(Comm::duplicate(engine->session->comm)),
      peers_(static_cast<size_t>(engine->session->n_pes)),
      inbox_(kBatchBytes) {
  listen_for_batch();
  engine->add(*this);
}

Wire::~Wire() {
  engine->remove(*this);
  for (const auto& peer : peers_) {
    if (!peer) continue;
    list(*peer);
    send_batch(*peer, true);
    // Left only by a program that never completed a send, which the runtime has warned of.
    for (Transfer& transfer : peer->outgoing) {
      for (MPI_Request& piece : transfer.pieces) PMPI_Request_free(&piece);
    }
    peer->outgoing.clear();
  }
  drain(comm_, [&] { advance(); }, [&] { return busy_.empty(); });
  if (inbox_request_ == MPI_REQUEST_NULL) return;
  PMPI_Cancel(&inbox_request_);
  PMPI_Wait(&inbox_request_, MPI_STATUS_IGNORE);
}

Wire::Peer& Wire::peer(int pe) {
  std::unique_ptr<Peer>& slot = peers_[static_cast<size_t>(pe)];
  if (!slot) slot = std::make_unique<Peer>(Peer{.pe = pe});
  return *slot;
}

void Wire::list(Peer& peer) {
  if (!std::exchange(peer.is_listed, true)) busy_.push_back(&peer);
}

// ---- Sending ----

void Wire::post(int pe, const Record& record, const void* payload, Completion sent) {
  Peer& to = peer(pe);
  list(to);
  to.is_unsettled |= record.service < Service::kProbe;
  const size_t inline_bytes = is_large(record.bytes) ? 0 : record.bytes;
  if (to.gathered.size() + sizeof record + inline_bytes > kBatchBytes) flush(to);
  if (to.gathered.capacity() == 0 && !spare_.empty()) {
    to.gathered = std::move(spare_.back());
    spare_.pop_back();
  }
  const auto* head = reinterpret_cast<const char*>(&record);
  const auto* data = static_cast<const char*>(payload);
  to.gathered.insert(to.gathered.end(), head, head + sizeof record);
  if (!is_large(record.bytes)) {
    to.gathered.insert(to.gathered.end(), data, data + inline_bytes);
    sent();
    return;
  }
  flush(to);
  const auto send = [&](size_t at, int bytes, MPI_Request* request) {
    check(PMPI_Isend(data + at, bytes, MPI_BYTE, pe, kPayloadTag, comm_, request), "send to", pe);
  };
  to.outgoing.push_back({in_pieces(record.bytes, send), sent});
}

void Wire::flush(Peer& peer) {
  if (!peer.gathered.empty()) send_batch(peer, ++peer.batches_sent % kSynchronousEvery == 0);
}

void Wire::send_batch(Peer& peer, bool synchronous) {
  Batch& batch = peer.batches.emplace_back(std::exchange(peer.gathered, {}));
  const auto send = synchronous ? PMPI_Issend : PMPI_Isend;
  check(send(batch.data.data(), static_cast<int>(batch.data.size()), MPI_BYTE, peer.pe, kBatchTag,
             comm_, &batch.request),
        "send to", peer.pe);
}

// A probe is read only after all that was sent before it has landed.
bool Wire::settle() {
  const std::scoped_lock guard(engine->lock);
  for (const auto& peer : peers_) {
    if (!peer || !std::exchange(peer->is_unsettled, false)) continue;
    ++probes_;
    post(peer->pe, {.service = Service::kProbe});
  }
  return probes_ == 0 && busy_.empty();
}

// ---- Receiving ----

void Wire::listen_for_batch() {
  check(PMPI_Irecv(inbox_.data(), kBatchBytes, MPI_BYTE, MPI_ANY_SOURCE, kBatchTag, comm_,
                   &inbox_request_),
        "start a receive");
}

bool Wire::receive() {
  // Not at the end of the last call, where it would have delayed the answers.
  if (inbox_request_ == MPI_REQUEST_NULL) listen_for_batch();
  int done = 0;
  MPI_Status status;
  check(PMPI_Test(&inbox_request_, &done, &status), "receive a message");
  if (done == 0) return false;
  int bytes = 0;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  Peer& from = peer(status.MPI_SOURCE);
  std::span<const char> records(inbox_.data(), static_cast<size_t>(bytes));
  records = records.subspan(deliver(from, records));
  if (!records.empty()) from.held.emplace_back(records.begin(), records.end());
  return true;
}

// Returns how many bytes it used before it had to wait for a large payload.
size_t Wire::deliver(Peer& peer, std::span<const char> records) {
  size_t used = 0;
  while (used < records.size() && !peer.incoming) {
    Arrival arrival{.pe = peer.pe};
    std::memcpy(&arrival.record, &records[used], sizeof(Record));
    used += sizeof(Record);
    if (!is_large(arrival.record.bytes)) {
      arrival.payload = records.data() + used;
      used += arrival.record.bytes;
    }
    const Service service = arrival.record.service;
    if (service == Service::kProbe) {
      post(peer.pe, {.service = Service::kEcho});
    } else if (service == Service::kEcho) {
      --probes_;
    } else if (Handler* handler = handlers_.at(static_cast<size_t>(service))) {
      handler->handle(arrival);  // there is none once its module is finalized
    }
  }
  return used;
}

void Wire::land(const Arrival& arrival, void* dest, Completion landed) {
  // Release: whoever sees this payload sees those before it.
  std::atomic_thread_fence(std::memory_order_release);
  if (arrival.payload != nullptr) {
    systole_mca_copy(dest, arrival.payload, arrival.record.bytes);
    landed();
    return;
  }
  const auto receive = [&](size_t at, int bytes, MPI_Request* request) {
    check(PMPI_Irecv(static_cast<char*>(dest) + at, bytes, MPI_BYTE, arrival.pe, kPayloadTag, comm_,
                     request),
          "receive from", arrival.pe);
  };
  Peer& from = peer(arrival.pe);
  list(from);
  from.incoming = {in_pieces(arrival.record.bytes, receive), landed};
}

// ---- Progress ----

bool Wire::advance(Peer& peer) {
  bool moved = false;
  if (peer.incoming && peer.incoming->is_over(peer.pe)) {
    peer.incoming->completion();
    peer.incoming.reset();
    while (!peer.held.empty() && !peer.incoming) {
      Buffer& records = peer.held.front();
      const auto used = static_cast<ptrdiff_t>(deliver(peer, records));
      records.erase(records.begin(), records.begin() + used);
      if (records.empty()) peer.held.pop_front();
    }
    moved = true;
  }
  flush(peer);
  for (; !peer.batches.empty() && test(peer.batches.front().request, "send to", peer.pe);
       peer.batches.pop_front()) {
    peer.batches.front().data.clear();
    if (spare_.size() < kMostSpare) spare_.push_back(std::move(peer.batches.front().data));
    moved = true;
  }
  for (; !peer.outgoing.empty() && peer.outgoing.front().is_over(peer.pe);
       peer.outgoing.pop_front()) {
    peer.outgoing.front().completion();
    moved = true;
  }
  if (!peer.incoming && peer.outgoing.empty()) return moved;
  engine->note_stream();
  if (Clock::now() > next_sign_of_life_) {
    next_sign_of_life_ = Clock::now() + kSignOfLife;
    moved = true;
  }
  return moved;
}

bool Wire::advance() {
  for (Peer* peer : busy_) flush(*peer);
  bool moved = receive();
  // By index: a handler may add to the list.
  for (size_t i = 0; i < busy_.size(); ++i) moved |= advance(*busy_[i]);
  std::erase_if(busy_, [](Peer* peer) {
    peer->is_listed = !peer->gathered.empty() || !peer->batches.empty() ||
                      !peer->outgoing.empty() || peer->incoming;
    return !peer->is_listed;
  });
  return moved;
}

}  // namespace mpi
