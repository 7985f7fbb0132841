// Helper threads. They leave signals to the program's threads, and the runtime can tell them from
// those: it must not take a helper for a thread that could end a deadlock or outlive main.
#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

namespace systole::support {

// A helper blocks the first of these signals and not the second, as no program's thread would. The
// mark is in the mask because threads inherit that, also those that a network library starts.
inline int blocked_by_helpers() { return SIGRTMAX - 3; }
inline int open_in_helpers() { return SIGRTMAX - 4; }

// Threads that the calling thread starts while this lives are helpers.
class HelperMask {
 public:
  // kKeep leaves the other signals as they are, for a call that waits or starts processes.
  enum Others { kBlock, kKeep };

  explicit HelperMask(Others others = kBlock) {
    pthread_sigmask(SIG_SETMASK, nullptr, &before_);
    sigset_t mask = before_;
    if (others == kBlock) {
      sigfillset(&mask);
      // A fault whose signal is blocked would bypass the handler.
      for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&mask, fault);
    }
    sigaddset(&mask, blocked_by_helpers());
    sigdelset(&mask, open_in_helpers());
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  }
  ~HelperMask() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  HelperMask(const HelperMask&) = delete;
  HelperMask& operator=(const HelperMask&) = delete;

 private:
  sigset_t before_{};
};

// The name has at most 15 bytes. Throws std::system_error, as std::thread does.
template <class Body>
std::thread start_helper(const char* name, Body body) {
  const HelperMask mask;
  return std::thread([name, body = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    body();
  });
}

}  // namespace systole::support
