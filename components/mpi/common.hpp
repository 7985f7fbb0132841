// What the files of impl_mpi.so share. They call MPI by its PMPI names, which keeps Systole's
// traffic out of the program's profilers and out of libsystole-mpi's counts.
#pragma once

#include <mpi.h>
#include <systole/mca/mca.h>

#include <chrono>
#include <string>
#include <type_traits>
#include <utility>

#include <systole/mca/support/services.hpp>
#include <systole/mca/support/silence.hpp>
#include "settings.hpp"

extern "C" SYSTOLE_EXPORT const void* mca_impl_settings;

// Starts the definition of the symbol that deferred.hpp looks for.
#define MPI_COMPONENT(FRAMEWORK) \
  extern "C" SYSTOLE_EXPORT const systole_mca_component_t mca_impl_##FRAMEWORK

namespace mpi {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// MPI counts in ints, so anything larger goes in pieces of this size.
constexpr size_t kPiece = size_t{1} << 30U;

using namespace systole::support;

inline const Settings& settings() { return *static_cast<const Settings*>(mca_impl_settings); }

std::string error_text(int code);

int largest_tag();

// Ends the job unless `code` is success. `what` completes "MPI failed to".
inline void check(int code, const char* what) {
  if (code != MPI_SUCCESS) fatal("MPI failed to ", what, ": ", error_text(code));
}
inline void check(int code, const char* what, int pe) {
  if (code != MPI_SUCCESS) fatal("MPI failed to ", what, " PE ", pe, ": ", error_text(code));
}

// Whether the request is complete; `context` is as for check.
template <class... Context>
bool test(MPI_Request& request, Context... context) {
  int done = 0;
  check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), context...);
  return done != 0;
}

// Waits in the runtime's way, with progress, until `done()`.
template <class Done>
void wait_until(const char* function, Done done) {
  const systole_mca_wait_t wait{
      .function = function, .argument = &done, .poll = [](void* argument) {
        if ((*static_cast<Done*>(argument))()) return SYSTOLE_MCA_DONE;
        return services->progress() != 0 ? SYSTOLE_MCA_MOVED : SYSTOLE_MCA_IDLE;
      }};
  services->wait(&wait);
}

// After a poll that completed nothing, with so many bytes in flight.
void keep_polling(size_t bytes, unsigned& idle_polls);

// For waits outside the runtime's: yields at first, then sleeps.
class Backoff {
 public:
  void pause() const;
  void reset() { since_ = Clock::now(); }
  Clock::duration waited() const { return Clock::now() - since_; }

 private:
  Clock::time_point since_ = Clock::now();
};

// A private communicator, whose errors are returned.
class Comm : Pinned {
 public:
  // Collective.
  static Comm duplicate(MPI_Comm parent);

  explicit Comm(MPI_Comm owned);
  ~Comm() { PMPI_Comm_free(&handle_); }

  operator MPI_Comm() const { return handle_; }

 private:
  MPI_Comm handle_;
};

// Collective: whether `mine` holds on every PE.
bool holds_for_all(MPI_Comm comm, bool mine);

// Collective: calls `serve` until `sent()` holds on every PE. When that means that a PE's last
// synchronous sends are complete, no message is left on its way (Hoefler, Siebert and Lumsdaine's
// nonblocking consensus, 2010), so none can turn up on a later communicator.
template <class Serve, class Sent>
void drain(MPI_Comm comm, const Serve& serve, const Sent& sent) {
  const Backoff backoff;
  const auto step = [&] {
    serve();
    const auto limit = longest_silence(std::chrono::seconds(services->job->peer_timeout));
    if (services->job->peer_timeout != 0 && backoff.waited() > limit) {
      fatal("a PE has not answered in shmem_finalize for ", limit.count(),
            " s (see base_peer_timeout)");
    }
    backoff.pause();
  };
  while (!sent()) step();
  MPI_Request barrier = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(comm, &barrier), "start a barrier");
  while (!test(barrier, "pass a barrier")) step();
}

}  // namespace mpi
