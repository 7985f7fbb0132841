#include "runtime/memory/write_guard.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>

#include <atomic>
#include <cerrno>

namespace systole {
namespace {

// Global, because a signal handler has no other way in.
struct {
  struct sigaction previous{};
  std::atomic<bool> guarding = false;
  std::atomic<char*> low = nullptr;
  std::atomic<char*> high = nullptr;
  std::atomic<int> late_faults = 0;
} constinit state;

// A thread can fault under the guard and get its signal after the guard is gone, so the handler
// stays. It retries such faults, but not for ever: the program may protect these pages itself.
constexpr int kMostLateFaults = 4096;

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const char* address = static_cast<char*>(info->si_addr);
  if (info->si_code == SEGV_ACCERR && address >= state.low && address < state.high &&
      (state.guarding || ++state.late_faults < kMostLateFaults)) {
    while (state.guarding) sched_yield();
  } else if (state.previous.sa_handler == SIG_DFL || state.previous.sa_handler == SIG_IGN) {
    sigaction(SIGSEGV, &state.previous, nullptr);
    // A real fault repeats on return; a signal that was sent does not.
    if (info->si_code <= 0) raise(signal);
  } else if ((state.previous.sa_flags & SA_SIGINFO) != 0) {
    state.previous.sa_sigaction(signal, info, context);
  } else {
    state.previous.sa_handler(signal);
  }
  errno = saved_errno;
}

void install_handler() {
  struct sigaction action{};
  sigaction(SIGSEGV, nullptr, &action);
  if (action.sa_sigaction == on_fault) return;
  state.previous = action;
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace

void sigaction_behind_guard(int signal, const struct sigaction* action, struct sigaction* old) {
  if (struct sigaction top{};
      sigaction(signal, nullptr, &top) != 0 || top.sa_sigaction != on_fault) {
    sigaction(signal, action, old);
    return;
  }
  if (old != nullptr) *old = state.previous;
  if (action != nullptr) state.previous = *action;
}

WriteGuard::WriteGuard(char* base, size_t bytes, int protection)
    : base_(base), bytes_(bytes), protection_(protection), threads_(__libc_single_threaded == 0) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &mask_);
  if (!threads_) return;

  if (state.low == nullptr || base < state.low) state.low = base;
  if (state.high == nullptr || base + bytes > state.high) state.high = base + bytes;
  state.guarding = true;
  install_handler();
  mprotect(base, bytes, protection & ~PROT_WRITE);
}

WriteGuard::~WriteGuard() {
  if (threads_) {
    mprotect(base_, bytes_, protection_);
    state.guarding = false;
  }
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

}  // namespace systole
