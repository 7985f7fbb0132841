#include "worker.hpp"

namespace mpi {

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
    for (Piece& piece : pieces) PMPI_Request_free(&piece.request);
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

void Worker::send(int pe, std::string_view message, std::string_view body, Operation& operation) {
  const auto start = [&](std::string_view data, int tag) {
    MPI_Request request = MPI_REQUEST_NULL;
    check(PMPI_Isend(data.data(), static_cast<int>(data.size()), MPI_BYTE, pe, tag, wire_.comm,
                     &request),
          "send to", pe);
    return request;
  };
  MPI_Request request = start(message, tag_);
  if (body.empty() && test(request, "send to", pe)) return operation.finish();
  std::deque<Piece>& pieces = under_way_[{pe, body.empty() ? kMessages : kBodiesOut}];
  pieces.push_back({request});
  for (size_t at = 0; at < body.size(); at += kPiece)
    pieces.push_back({start(body.substr(at, kPiece), tag_ + 1)});
  pieces.back().ends = &operation;
}

void Worker::fetch(int pe, void* /*ticket*/, std::span<char> dest, Operation& operation) {
  std::deque<Piece>& pieces = under_way_[{pe, kBodiesIn}];
  for (size_t at = 0; at < dest.size(); at += kPiece) {
    check(PMPI_Irecv(&dest[at], static_cast<int>(std::min(kPiece, dest.size() - at)), MPI_BYTE, pe,
                     tag_ + 1, wire_.comm, &pieces.emplace_back().request),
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
    for (; !pieces.empty() && test(pieces.front().request, "exchange data with", lane.first);
         pieces.pop_front()) {
      if (pieces.front().ends != nullptr) pieces.front().ends->finish();
      moved = true;
    }
    entry = pieces.empty() ? under_way_.erase(entry) : std::next(entry);
  }
  // MPI moves large data a fragment a call, and may serve windows only inside calls, both unseen.
  const auto& windows = wire_.windows;
  if (!under_way_.empty() || (tag_ == 0 && windows && windows->is_open() && !windows->are_unaided))
    services->stay_awake();
  return moved;
}

}  // namespace mpi
