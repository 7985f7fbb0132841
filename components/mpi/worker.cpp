#include "worker.hpp"

namespace mpi {
namespace {

// Heartbeats share MPI's connection, and must not queue behind more of a body than this allows.
constexpr size_t kBodyPiece = size_t{2} << 20U;
constexpr size_t kBytesAtOnce = 2 * kBodyPiece;

}  // namespace

class Worker::Connection final : public WindowAccess {
 public:
  Connection(Worker& worker, int peer)
      : WindowAccess(worker.wire_.windows, peer), worker_(worker) {}

  void send(std::string_view message, Operation& operation) override {
    worker_.send(pe, message, {}, operation);
  }
  void send_large(std::string_view head, std::string_view body, Operation& operation) override {
    worker_.send(pe, head, body, operation);
  }

 private:
  Worker& worker_;
};

// A synchronous send ends only when its receiver has taken it, and all before it.
Wire::~Wire() {
  std::vector<MPI_Request> last;
  for (const int pe : contacted)
    PMPI_Issend(nullptr, 0, MPI_BYTE, pe, 0, comm, &last.emplace_back());
  const auto discard = [&] {
    int found = 0;
    int bytes = 0;
    MPI_Status status;
    check(PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &status), "receive a message");
    if (found == 0) return;
    PMPI_Get_count(&status, MPI_BYTE, &bytes);
    PMPI_Recv(std::vector<char>(static_cast<size_t>(bytes)).data(), bytes, MPI_BYTE,
              status.MPI_SOURCE, status.MPI_TAG, comm, MPI_STATUS_IGNORE);
  };
  drain(comm, discard, [&] {
    while (!last.empty() && test(last.back(), "send a last message")) last.pop_back();
    return last.empty();
  });
}

Worker::~Worker() {
  // The engine leaves their buffers alone.
  for (auto& [lane, pieces] : under_way_) {
    for (Piece& piece : pieces) {
      if (piece.request != MPI_REQUEST_NULL) PMPI_Request_free(&piece.request);
    }
  }
  if (listening_ == MPI_REQUEST_NULL) return;
  PMPI_Cancel(&listening_);
  PMPI_Wait(&listening_, MPI_STATUS_IGNORE);
}

std::unique_ptr<engine::Connection> Worker::connect(int pe, std::string_view /*address*/,
                                                    engine::Peer& /*peer*/) {
  const std::scoped_lock guard(wire_.mutex);
  wire_.contacted.insert(pe);
  return std::make_unique<Connection>(*this, pe);
}

MPI_Request Worker::start(int pe, std::string_view data, int tag) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Isend(data.data(), static_cast<int>(data.size()), MPI_BYTE, pe, tag, wire_.comm,
                   &request),
        "send to", pe);
  return request;
}

// Without a thread there are no heartbeats, and later pieces would wait for the program's next
// call.
void Worker::start_pieces(int pe, std::deque<Piece>& pieces) const {
  size_t bytes = 0;
  for (Piece& piece : pieces) {
    bytes += piece.body.size();
    if (bytes > kBytesAtOnce && wire_.session->allows_threads) return;
    if (piece.request == MPI_REQUEST_NULL) piece.request = start(pe, piece.body, tag_ + 1);
  }
}

void Worker::send(int pe, std::string_view message, std::string_view body, Operation& operation) {
  MPI_Request request = start(pe, message, tag_);
  const bool has_left = test(request, "send to", pe);
  if (body.empty() && has_left) return operation.finish();
  std::deque<Piece>& pieces = under_way_[{pe, body.empty() ? kMessages : kBodiesOut}];
  if (!has_left) pieces.push_back({request});
  for (size_t at = 0; at < body.size(); at += kBodyPiece)
    pieces.push_back({.request = MPI_REQUEST_NULL, .body = body.substr(at, kBodyPiece)});
  pieces.back().ends = &operation;
  if (!body.empty()) start_pieces(pe, pieces);
}

void Worker::fetch(int pe, void* /*ticket*/, std::span<char> dest, Operation& operation) {
  std::deque<Piece>& pieces = under_way_[{pe, kBodiesIn}];
  for (size_t at = 0; at < dest.size(); at += kBodyPiece) {
    check(PMPI_Irecv(&dest[at], static_cast<int>(std::min(kBodyPiece, dest.size() - at)), MPI_BYTE,
                     pe, tag_ + 1, wire_.comm, &pieces.emplace_back().request),
          "receive from", pe);
  }
  pieces.back().ends = &operation;
}

bool Worker::receive() {
  // Not at the end of the last call, where it would have delayed the answers.
  if (listening_ == MPI_REQUEST_NULL) {
    check(PMPI_Irecv(buffer_.data(), static_cast<int>(buffer_.size()), MPI_BYTE, MPI_ANY_SOURCE,
                     tag_, wire_.comm, &listening_),
          "start a receive");
  }
  int done = 0;
  int bytes = 0;
  MPI_Status status;
  check(PMPI_Test(&listening_, &done, &status), "receive a message");
  if (done == 0) return false;
  PMPI_Get_count(&status, MPI_BYTE, &bytes);
  // An empty one is the last of a PE that has finalized.
  if (bytes != 0) inbox_.arrive({buffer_.data(), static_cast<size_t>(bytes)});
  return true;
}

bool Worker::poll() {
  bool moved = receive();
  for (auto entry = under_way_.begin(); entry != under_way_.end();) {
    auto& [lane, pieces] = *entry;
    while (!pieces.empty() && test(pieces.front().request, "exchange data with", lane.first)) {
      Operation* const ended = pieces.front().ends;
      pieces.pop_front();
      if (lane.second == kBodiesOut) start_pieces(lane.first, pieces);
      if (ended != nullptr) ended->finish();
      moved = true;
    }
    entry = pieces.empty() ? under_way_.erase(entry) : std::next(entry);
  }
  // MPI moves large data a fragment a call, and may serve windows only inside calls, both unseen.
  if (!under_way_.empty() || (tag_ == 0 && wire_.windows_need_polls)) services->stay_awake();
  return moved;
}

}  // namespace mpi
