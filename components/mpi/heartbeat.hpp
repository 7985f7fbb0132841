// Notices a host that is cut off, which MPI would wait for without end. The first PEs of the hosts
// form a ring, and each sends beats to the next from a thread that does nothing else.
#pragma once

#include "mailbox.hpp"
#include "ticker.hpp"

namespace mpi {

class Heartbeat {
 public:
  // Collective over `leaders`, which has one PE of each host; so is the destructor.
  Heartbeat(MPI_Comm leaders, int pe, std::chrono::seconds timeout);

 private:
  struct Card {
    int pe;
    char host[MPI_MAX_PROCESSOR_NAME];
  };

  std::chrono::microseconds tick();

  Mailbox mailbox_;
  int next_ = 0;  // a rank among the leaders
  Card watched_{};
  std::chrono::seconds timeout_;
  int silent_ticks_ = 0;
  std::optional<Ticker> ticker_;
};

}  // namespace mpi
