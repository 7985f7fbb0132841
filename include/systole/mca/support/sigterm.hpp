// mpirun and srun end a PE with SIGTERM, which would lose the output in its buffers.
#pragma once

#include <poll.h>
#include <unistd.h>

#include <csignal>

#include <systole/mca/support/services.hpp>

namespace systole::support {

// From construction to destruction, SIGTERM flushes C streams before it ends the process, unless
// the program has a handler of its own.
class FlushOnSigterm {
 public:
  FlushOnSigterm() {
    process_ = getpid();
    swap(SIG_DFL, handle);
  }
  ~FlushOnSigterm() { swap(handle, SIG_DFL); }
  FlushOnSigterm(const FlushOnSigterm&) = delete;
  FlushOnSigterm& operator=(const FlushOnSigterm&) = delete;

 private:
  static constexpr int kMillisecondsForPeers = 250;

  static void handle(int signal) {
    // A forked child's buffers hold its parent's output.
    if (process_ == getpid()) {
      if (services->flush_streams(signal) == 0) return;
      // mpirun kills all the PEs of a host as soon as one has gone, and they need time to flush.
      poll(nullptr, 0, kMillisecondsForPeers);
    }
    std::signal(signal, SIG_DFL);
    raise(signal);
  }

  static void swap(void (*from)(int), void (*to)(int)) {
    struct sigaction action{};
    if (sigaction(SIGTERM, nullptr, &action) != 0 || action.sa_handler != from) return;
    action = {};
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, nullptr);
  }

  static inline pid_t process_ = 0;
};

}  // namespace systole::support
