#include "runtime/tools/oshrun/forwarder.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <mutex>
#include <vector>

#include "runtime/tools/oshrun/lines.hpp"

namespace systole::oshrun {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10U;
constexpr int kWidestPipe = 1 << 20;  // Linux's default limit
constexpr int kTickMilliseconds = 50;

Fd make_event() { return Fd(checked(eventfd(0, EFD_CLOEXEC), "create an event")); }

bool is_regular_file(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

struct Forwarder::State {
  explicit State(int fd)
      : destination(fd),
        terminal(isatty(fd) == 1),
        // Small writes let bytes_written tell a slow reader from a stalled one.
        write_bytes(is_regular_file(fd) ? SSIZE_MAX : PIPE_BUF),
        merger([this](std::string_view text) { write_all(text); }, terminal) {}

  void write_all(std::string_view text) {
    while (!text.empty() && error == 0) {
      const ssize_t count = write(destination, text.data(), std::min(text.size(), write_bytes));
      if (count >= 0) {
        text.remove_prefix(static_cast<size_t>(count));
        // Relaxed: only a sign of life.
        written.fetch_add(static_cast<uint64_t>(count), std::memory_order_relaxed);
      } else if (errno == EAGAIN) {
        pollfd room{.fd = destination, .events = POLLOUT, .revents = 0};
        poll(&room, 1, -1);
      } else if (errno != EINTR) {
        error = errno;
      }
    }
  }

  void close_source(size_t source) {
    sources[source] = Fd();
    merger.end(source);
  }

  size_t read_source(size_t source) {
    const ssize_t count = read(sources[source].get(), buffer->data(), buffer->size());
    if (count > 0) {
      merger.take(source, {buffer->data(), static_cast<size_t>(count)});
      return static_cast<size_t>(count);
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) close_source(source);
    return 0;
  }

  void copy_until_told_to_finish() {
    std::vector<pollfd> watched(sources.size() + 1, {.fd = -1, .events = POLLIN, .revents = 0});
    watched.back().fd = finish_event.get();
    while (watched.back().revents == 0) {
      for (size_t i = 0; i < sources.size(); ++i) {
        // With nowhere to write, the PEs get SIGPIPE as they would without oshrun.
        if (error != 0) close_source(i);
        watched[i].fd = merger.wants(i) ? sources[i].get() : -1;
      }
      poll(watched.data(), watched.size(), merger.waits_for_time() ? kTickMilliseconds : -1);
      for (size_t i = 0; i < sources.size(); ++i) {
        if (watched[i].revents != 0 && sources[i] && merger.wants(i)) read_source(i);
      }
      merger.flush();
    }
  }

  // Does not wait for the end of a stream, which a process outside the job may hold open.
  void copy_the_rest() {
    for (size_t i = 0; i < sources.size(); ++i) {
      for (size_t total = 0; sources[i] && total <= kWidestPipe;) {
        const size_t count = read_source(i);
        if (count == 0) break;
        total += count;
      }
      close_source(i);
    }
    merger.flush();
  }

  void run() {
    copy_until_told_to_finish();
    copy_the_rest();
    {
      const std::scoped_lock lock(mutex);
      merger.append(last_words);
    }
    done.store(true, std::memory_order_release);  // publishes `error`
    eventfd_write(done_event.get(), 1);
  }

  const int destination;
  const bool terminal;
  const size_t write_bytes;
  const Fd finish_event = make_event();
  const Fd done_event = make_event();

  // The thread's own, once it runs.
  LineMerger merger;
  std::vector<Fd> sources;
  std::unique_ptr<std::array<char, kReadBytes>> buffer =
      std::make_unique_for_overwrite<std::array<char, kReadBytes>>();
  int error = 0;

  std::mutex mutex;  // guards last_words
  std::string last_words;
  std::atomic<uint64_t> written = 0;
  std::atomic<bool> done = false;
};

Forwarder::Forwarder(int destination) : state_(std::make_shared<State>(destination)) {}

Forwarder::~Forwarder() {
  if (!thread_.joinable()) return;
  if (done()) {
    thread_.join();
  } else {
    thread_.detach();
  }
}

bool Forwarder::to_terminal() const { return state_->terminal; }

void Forwarder::add_source(Fd source, std::string tag) {
  checked(fcntl(source.get(), F_SETFL, O_NONBLOCK), "set up a PE's output");
  state_->sources.push_back(std::move(source));
  state_->merger.add_source(std::move(tag));
}

void Forwarder::start() {
  try {
    // Not start_helper: with SIGTTOU blocked, a job in the background would ignore `stty tostop`.
    thread_ = std::thread([state = state_] { state->run(); });
  } catch (const std::system_error& failure) {
    // Its stack is as large as `ulimit -s`.
    throw Error("cannot start a thread: " + failure.code().message() +
                "; raise `ulimit -v` or `ulimit -u`, or lower `ulimit -s`");
  }
}

void Forwarder::finish(std::string last_words) {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->last_words = std::move(last_words);
  }
  eventfd_write(state_->finish_event.get(), 1);
}

int Forwarder::done_fd() const { return state_->done_event.get(); }

// Acquire: pairs with the thread's release, so that `error` may be read.
bool Forwarder::done() const { return state_->done.load(std::memory_order_acquire); }

uint64_t Forwarder::bytes_written() const {
  return state_->written.load(std::memory_order_relaxed);
}

int Forwarder::error() const { return state_->error; }

void Forwarder::widen() const {
  const int size = fcntl(state_->destination, F_GETPIPE_SZ);
  if (size > 0 && size < kWidestPipe) fcntl(state_->destination, F_SETPIPE_SZ, kWidestPipe);
}

}  // namespace systole::oshrun
