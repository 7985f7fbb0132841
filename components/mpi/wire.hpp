// An ordered stream of records to each peer, over MPI's messages.
//
// Records and their small payloads are gathered into batches. A large payload travels on its own,
// straight between its source and its destination, and the records behind it wait until it is
// there. All but the constructor and destructor need the engine's lock.
#pragma once

#include <array>
#include <list>
#include <memory>
#include <span>

#include "engine.hpp"

namespace mpi {

enum class Service : uint8_t { kAccess, kChannel, kColl, kProbe, kEcho };

// The wire reads only `service` and `bytes`.
struct Record {
  Service service;
  uint8_t kind;
  uint8_t operation;
  uint8_t width;
  int32_t segment;
  uint64_t bytes;  // of the payload
  uint64_t place;
  uint64_t value;
  uint64_t token;
};

struct Completion {
  void operator()() const {
    if (call != nullptr) call(argument);
  }
  void (*call)(void*) = nullptr;
  void* argument = nullptr;
};

// An address that only its owner will use again.
inline uint64_t to_token(const void* address) { return reinterpret_cast<uintptr_t>(address); }
template <class T = void>
T* from_token(uint64_t token) {
  return reinterpret_cast<T*>(token);
}

class Wire final : Engine::Task {
 public:
  struct Arrival {
    int pe;
    Record record;
    const char* payload;  // of a large one null; `land` fetches it
  };

  class Handler {
   public:
    virtual void handle(const Arrival& arrival) = 0;

   protected:
    ~Handler() = default;
  };

  Wire();
  ~Wire();

  void listen(Service service, Handler* handler) {
    handlers_.at(static_cast<size_t>(service)) = handler;
  }

  // `sent` runs when the payload may be reused: at once, unless it is large.
  void post(int pe, const Record& record, const void* payload = nullptr, Completion sent = {});
  // Sends what has gathered for the peer, which the next round of progress would also do.
  void flush(int pe) { flush(peer(pe)); }
  // Whether the peer is so far behind that callers who can wait should.
  bool is_congested(int pe) { return peer(pe).batches.size() >= kMostInFlight; }

  // As `settled` in mca.h, for all the services. It takes the engine's lock itself.
  bool settle();

  // For a handler: stores the payload, and then runs `landed`.
  void land(const Arrival& arrival, void* dest, Completion landed = {});

  static bool is_large(size_t bytes) { return bytes > kLargestInline; }

  Shared<Engine> engine;

 private:
  using Buffer = std::vector<char>;
  static constexpr size_t kMostInFlight = 64;

  struct Batch {
    Buffer data;
    MPI_Request request = MPI_REQUEST_NULL;
  };
  struct Transfer {
    bool is_over(int pe);
    std::vector<MPI_Request> pieces;
    Completion completion;
  };
  struct Peer {
    int pe;
    Buffer gathered;
    std::list<Batch> batches;
    std::list<Transfer> outgoing;
    std::optional<Transfer> incoming;
    std::list<Buffer> held;  // records behind `incoming`
    uint64_t batches_sent = 0;
    bool is_listed = false;
    bool is_unsettled = false;  // it was sent something since the last probe
  };

  Peer& peer(int pe);
  void list(Peer& peer);
  void flush(Peer& peer);
  void send_batch(Peer& peer, bool synchronous);
  bool advance() override;
  bool advance(Peer& peer);
  bool receive();
  size_t deliver(Peer& peer, std::span<const char> records);
  void listen_for_batch();

  Comm comm_;
  std::array<Handler*, 3> handlers_{};
  std::vector<std::unique_ptr<Peer>> peers_;  // made on first use
  std::vector<Peer*> busy_;
  std::vector<Buffer> spare_;
  size_t probes_ = 0;  // without an echo
  Buffer inbox_;
  MPI_Request inbox_request_ = MPI_REQUEST_NULL;
  Clock::time_point next_sign_of_life_;
};

// How often work that only MPI can see counts as movement. The runtime would otherwise take a long
// exchange with a PE that is in shmem_finalize for a wait that can never end.
constexpr auto kSignOfLife = 50ms;

}  // namespace mpi
