#include "runtime/host/threads.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include "framework/diag/departure_watch.hpp"
#include "framework/util/text.hpp"

namespace systole {
namespace {

constexpr int kFirstLibraryDescriptor = 256;

struct Claims {
  std::mutex mutex;
  std::set<pid_t> workers;
  std::set<sighandler_t> handlers{SIG_DFL, SIG_IGN};  // of all the library's lives
};

std::atomic<bool> has_forked = false;

Claims& claims() {
  static auto& all = *new Claims;
  return all;
}

std::set<pid_t> list_threads() {
  std::set<pid_t> threads;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/task", error), end; entry != end;
       entry.increment(error)) {
    threads.insert(std::stoi(entry->path().filename()));
  }
  return threads;
}

// By signal.
std::vector<sighandler_t> list_handlers() {
  std::vector<sighandler_t> handlers;
  for (int signal = 0; signal < NSIG; ++signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    handlers.push_back(action.sa_handler);
  }
  return handlers;
}

std::string status_of(pid_t thread, const std::string& field) {
  std::ifstream status(cat("/proc/self/task/", thread, "/status"));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(field + ":")) return std::string(trim(line.substr(field.size() + 1)));
  }
  return {};
}

bool is_helper(pid_t thread) {
  const uint64_t blocked = std::strtoull(status_of(thread, "SigBlk").c_str(), nullptr, 16);
  const auto blocks = [&](int signal) { return (blocked >> (signal - 1) & 1U) != 0; };
  const std::scoped_lock lock(claims().mutex);
  return (blocks(support::blocked_by_helpers()) && !blocks(support::open_in_helpers())) ||
         claims().workers.contains(thread) || status_of(thread, "State").starts_with('Z');
}

// By subtraction, so that a thread which the listing misses counts as the program's.
long count_program_threads() {
  const long helpers = std::ranges::count_if(list_threads(), is_helper);
  return count_threads() - helpers;
}

// Not those of faults, which a thread that waits does not cause.
int handled_signal() {
  const std::set<int> faults{SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGPIPE};
  const std::vector<sighandler_t> handlers = list_handlers();
  const std::scoped_lock lock(claims().mutex);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (!faults.contains(signal) &&
        !claims().handlers.contains(handlers[static_cast<size_t>(signal)]))
      return signal;
  }
  return 0;
}

void await_last_thread() {
  // Twice in a row, because threads come and go while they are counted.
  for (int times = 0; times < 2; times = count_program_threads() == 0 ? times + 1 : 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  std::exit(0);
}

// When the main thread ends, Linux empties /proc/PID, which UCX reads, and refuses the peers'
// cross-memory attach. So the thread only seems to end: pthread_join sees what the kernel would do.
void park_main_thread() {
  int* thread_id = nullptr;
  if (prctl(PR_GET_TID_ADDRESS, &thread_id) != 0) return;
  const support::HelperMask mask;
  __atomic_store_n(thread_id, 0, __ATOMIC_RELEASE);  // the joiner then sees this thread's writes
  syscall(SYS_futex, thread_id, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  for (;;) pause();
}

}  // namespace

LibraryStart::LibraryStart() : handlers_(list_handlers()) {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur < 4 * kFirstLibraryDescriptor) return;
  const int first = open("/", O_PATH | O_CLOEXEC);
  if (first < 0) return;
  // The table grows once this way, and each growth takes milliseconds in a process with threads.
  close(fcntl(first, F_DUPFD_CLOEXEC, kFirstLibraryDescriptor));
  for (int fd = first; fd >= 0;
       fd = fd < kFirstLibraryDescriptor - 1 ? fcntl(first, F_DUPFD_CLOEXEC, fd) : -1) {
    placeholders_.push_back(fd);
  }
}

LibraryStart::~LibraryStart() {
  for (const int fd : placeholders_) close(fd);
  const std::scoped_lock lock(claims().mutex);
  const std::vector<sighandler_t> handlers = list_handlers();
  for (size_t signal = 0; signal < handlers.size(); ++signal) {
    if (handlers[signal] != handlers_[signal]) claims().handlers.insert(handlers[signal]);
  }
}

LibraryWorker::LibraryWorker() {
  const std::scoped_lock lock(claims().mutex);
  claims().workers.insert(gettid());
}

LibraryWorker::~LibraryWorker() {
  const std::scoped_lock lock(claims().mutex);
  claims().workers.erase(gettid());
}

void note_fork() { has_forked = true; }

std::string what_else_may_write(int waiting_threads) {
  if (count_program_threads() != waiting_threads) return "another thread";
  if (siginfo_t child{};
      has_forked || waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
    return "a child process";
  if (status_of(gettid(), "TracerPid") != "0") return "a debugger";
  if (const int signal = handled_signal()) {
    const char* name = sigabbrev_np(signal);
    return "the handler of " + (name != nullptr ? cat("SIG", name) : cat("signal ", signal));
  }
  return {};
}

// A key's destructor runs in pthread_exit, and not in exit.
void exit_with_last_thread() {
  static pthread_key_t key;
  const auto on_thread_exit = [](void* round) {
    if (gettid() != getpid() || count_threads() == 1) return;
    if (round == &key) {
      pthread_setspecific(key, &claims());  // again after the destructors of the program's keys
      return;
    }
    support::start_helper("systole-exit", await_last_thread).detach();
    park_main_thread();
  };
  if (pthread_key_create(&key, on_thread_exit) == 0) pthread_setspecific(key, &key);
}

}  // namespace systole
