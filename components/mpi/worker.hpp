// The network engine's messages and bodies as MPI's messages. Those of one tag do not overtake, so
// bodies match their receives in order.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

#include "windows.hpp"

namespace mpi {

// What the workers share.
struct Wire {
  // Collective: returns when no message is left on its way.
  ~Wire();

  const std::shared_ptr<const Session> session = Session::share();
  const Comm comm = Comm::duplicate(session->comm);
  std::unique_ptr<Windows> windows;
  std::atomic<bool> windows_need_polls = false;
  std::mutex mutex;
  std::set<int> contacted;  // under the mutex
};

class Worker final : public engine::Worker {
 public:
  // It uses this tag and the next.
  Worker(Wire& wire, engine::Inbox& inbox, int tag) : wire_(wire), inbox_(inbox), tag_(tag) {}
  ~Worker() override;

  std::string address() const override { return {}; }
  std::unique_ptr<engine::Connection> connect(int pe, std::string_view address,
                                              engine::Peer& peer) override;
  void fetch(int pe, void* ticket, std::span<char> dest, Operation& operation) override;
  bool poll() override;

 private:
  class Connection;

  enum Lane { kMessages, kBodiesOut, kBodiesIn };
  struct Piece {
    MPI_Request request;    // null until it is started
    Operation* ends;        // null unless it is the last of its operation
    std::string_view body;  // that it sends
  };

  MPI_Request start(int pe, std::string_view data, int tag) const;
  void start_pieces(int pe, std::deque<Piece>& pieces) const;
  void send(int pe, std::string_view message, std::string_view body, Operation& operation);
  bool receive();

  Wire& wire_;
  engine::Inbox& inbox_;
  const int tag_;
  std::vector<char> buffer_ = std::vector<char>(engine::kLargestMessage);
  MPI_Request listening_ = MPI_REQUEST_NULL;
  // By PE and lane. Only the oldest of each is tested.
  std::map<std::pair<int, Lane>, std::deque<Piece>> under_way_;
};

}  // namespace mpi
