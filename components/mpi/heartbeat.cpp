#include "heartbeat.hpp"

namespace mpi {
namespace {

// Silence is counted in this PE's own ticks, so a job that was suspended as a whole goes on.
constexpr int kTicksInTimeout = 16;
// The last beat may have waited a tick to be seen.
constexpr int kSilentTicks = kTicksInTimeout - 2;

}  // namespace

Heartbeat::Heartbeat(MPI_Comm leaders, int pe, std::chrono::seconds timeout)
    : mailbox_(leaders), timeout_(timeout) {
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(leaders, &rank);
  PMPI_Comm_size(leaders, &size);
  next_ = (rank + 1) % size;
  Card own{.pe = pe};
  int length = 0;
  PMPI_Get_processor_name(own.host, &length);
  check(PMPI_Sendrecv(&own, sizeof own, MPI_BYTE, next_, 0, &watched_, sizeof watched_, MPI_BYTE,
                      (rank + size - 1) % size, 0, leaders, MPI_STATUS_IGNORE),
        "reach the neighbouring hosts");
  ticker_.emplace([this] { return tick(); });
}

std::chrono::microseconds Heartbeat::tick() {
  ++silent_ticks_;
  while (mailbox_.receive()) silent_ticks_ = 0;
  if (silent_ticks_ >= kSilentTicks) {
    fatal("PE ", watched_.pe, " on host ", static_cast<const char*>(watched_.host),
          " is lost: it did not answer within ", timeout_.count(),
          " s (the parameter base_peer_timeout)");
  }
  mailbox_.send(next_, {});
  return std::chrono::microseconds(timeout_) / kTicksInTimeout;
}

}  // namespace mpi
