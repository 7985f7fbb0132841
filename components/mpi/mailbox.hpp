// Rare, small messages about the job itself, on a communicator of their own, so that they do not
// queue behind data. One thread at a time uses a mailbox. It ignores MPI's errors, because it is
// also used to report them, and its users do not rely on an answer.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "common.hpp"

namespace mpi {

class Mailbox : Pinned {
 public:
  using Words = std::vector<uint64_t>;
  struct Letter {
    int sender;
    Words words;
  };

  // Both are collective.
  explicit Mailbox(MPI_Comm job) : comm_(Comm::duplicate(job)) {}
  ~Mailbox();

  void send(int pe, Words words);
  std::optional<Letter> receive();
  // Whether all that was sent has been received.
  bool delivered();

 private:
  struct Transit {
    Letter letter;
    MPI_Request request = MPI_REQUEST_NULL;
    bool is_over();
  };

  Comm comm_;
  std::list<Transit> outgoing_;
  std::optional<Transit> incoming_;
};

}  // namespace mpi
