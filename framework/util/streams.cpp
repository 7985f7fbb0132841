#include "framework/util/streams.hpp"

#include <pthread.h>
#include <stdio_ext.h>
#include <unwind.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <optional>
#include <thread>

// glibc exports these, but no header declares them.
// NOLINTBEGIN(*-reserved-*identifier)
extern "C" {
extern FILE* _IO_list_all;
void _IO_list_lock();
void _IO_list_unlock();
int _IO_do_write(FILE* stream, const char* data, size_t bytes);
}
// NOLINTEND(*-reserved-*identifier)

namespace systole {
namespace {

// A writer that takes longer is blocked, and its stream is left as it is. oshrun allows 300 ms.
constexpr std::chrono::milliseconds kTimeForWriter{200};
constexpr std::chrono::microseconds kBetweenTries{20};

// What FILE::_lock points at. The lock is recursive, so ftrylockfile cannot tell a signal handler
// that its own thread holds it.
struct StreamLock {
  int word;
  int depth;
  pthread_t owner;
};

[[gnu::no_sanitize_thread]] bool may_be_held_here(const FILE* stream) {
  const volatile auto* lock = static_cast<const StreamLock*>(stream->_lock);
  if (lock == nullptr || lock->word == 0) return false;
  const pthread_t owner = lock->owner;
  return owner == pthread_t{} || owner == pthread_self();
}

// putc and the _unlocked functions write without the lock.
bool is_emptying_a_buffer() {
  bool found = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* frame, void* result) {
        if (_Unwind_GetRegionStart(frame) == reinterpret_cast<uintptr_t>(&_IO_do_write))
          *static_cast<bool*>(result) = true;
        return _URC_NO_REASON;
      },
      &found);
  return found;
}

// With the list locked.
template <class Visit>
void each_output_stream(const Visit& visit) {
  for (FILE* stream = _IO_list_all; stream != nullptr; stream = stream->_chain) {
    if (__fwriting(stream) != 0) visit(stream);
  }
}

// With the list locked. The streams that it flushes stay locked if `keep` is set.
void flush_all(bool keep, bool spare_held) {
  const auto deadline = std::chrono::steady_clock::now() + kTimeForWriter;
  each_output_stream([&](FILE* stream) {
    if (spare_held && may_be_held_here(stream)) return;
    while (ftrylockfile(stream) != 0) {
      if (std::chrono::steady_clock::now() > deadline) return;
      std::this_thread::sleep_for(kBetweenTries);
    }
    fflush_unlocked(stream);
    if (!keep) funlockfile(stream);
  });
}

// Once a thread has kept the locks, there is nothing left for another to flush or to wait for.
void flush_outside_handler(bool keep) {
  static constinit std::mutex mutex;
  static constinit std::optional<pthread_t> keeper;
  const std::scoped_lock guard(mutex);
  if (keeper && *keeper != pthread_self()) return;
  _IO_list_lock();
  flush_all(keep, false);
  keep ? void(keeper = pthread_self()) : _IO_list_unlock();
}

// False once it has done so for too long.
bool repeat_signal(int signal) {
  static timer_t timer;
  static std::atomic<std::chrono::steady_clock::time_point> deadline{};
  const auto now = std::chrono::steady_clock::now();
  if (decltype(deadline)::value_type never{};
      deadline.compare_exchange_strong(never, now + kTimeForWriter)) {
    sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_SIGNAL};
    if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) deadline = now;
  }
  const itimerspec soon{.it_value = {0, std::chrono::nanoseconds(kBetweenTries).count()}};
  return now < deadline.load() && timer_settime(timer, 0, &soon, nullptr) == 0;
}

}  // namespace

void flush_streams() { flush_outside_handler(false); }

void flush_streams_for_good() { flush_outside_handler(true); }

bool flush_streams_in_handler(int signal) {
  const int error = errno;
  const bool emptying = is_emptying_a_buffer();
  _IO_list_lock();
  bool held = false;
  each_output_stream([&](const FILE* stream) { held = held || may_be_held_here(stream); });
  if ((held || emptying) && repeat_signal(signal)) {
    _IO_list_unlock();
    errno = error;
    return false;
  }
  // Without a lock to go by, any stream may be the one that is half written.
  if (held || !emptying) flush_all(true, true);
  return true;
}

}  // namespace systole
