#include "framework/diag/messages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "framework/diag/hang_report.hpp"
#include "framework/diag/oob_gather.hpp"
#include "framework/util/streams.hpp"

namespace systole {
namespace {

// How long after the last of them a PE may come, and still be counted among those with a message.
constexpr std::chrono::milliseconds kTimeToJoin{250};

// Outside the runtime object, because errors also come before and after its life.
struct {
  const systole_boot_module_t* boot = nullptr;
  std::atomic<pid_t> ending_thread = 0;
  // Sequentially consistent: on no fast path.
  std::atomic<void (*)()> last_act = nullptr;
  std::atomic<bool (*)()> descriptors_are_open = nullptr;
  std::atomic<bool> is_past_exit_handlers = false;
} constinit state;

std::string with_pe(std::string_view kind, std::string_view text) {
  return cat(kind, state.boot != nullptr ? cat(" on PE ", state.boot->pe()) : "", ": ", text);
}

bool has_peers() { return state.boot != nullptr && state.boot->n_pes() > 1; }

std::string count_text(const OobGather::Answers& answers) {
  std::vector<int> pes;
  for (int pe = 0; pe < std::ssize(answers); ++pe) {
    if (answers[static_cast<size_t>(pe)] || pe == state.boot->pe()) pes.push_back(pe);
  }
  return pes.size() > 1 ? cat(" (the same on ", pes.size(), " PEs: ", numbers_text(pes), ")") : "";
}

// A library or a component that runs into a limit seldom says which.
const char* limit_reached(std::string_view text) {
  constexpr int kFewDescriptors = 4;
  constexpr size_t kLittleSpace = size_t{16} << 20U;
  if (text.find("ulimit") != std::string_view::npos) return "";
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  int unused = 0;
  for (int fd = 0; unused < kFewDescriptors && static_cast<rlim_t>(fd) < limit.rlim_cur; ++fd) {
    unused += fcntl(fd, F_GETFD) < 0 ? 1 : 0;
  }
  if (unused < kFewDescriptors) return "\n  also: this PE is out of descriptors; raise ulimit -n";
  void* trial = mmap(nullptr, kLittleSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (trial == MAP_FAILED) return "\n  also: this PE is out of address space; raise ulimit -v";
  munmap(trial, kLittleSpace);
  return "";
}

[[noreturn]] void flush_and_exit(int status) {
  flush_streams_for_good();
  if (state.boot != nullptr && state.boot->before_exit != nullptr) state.boot->before_exit();
  _exit(status);
}

// Lets one thread end the process. False if this one is doing so already.
bool take_over_ending() {
  pid_t other = 0;
  if (state.ending_thread.compare_exchange_strong(other, gettid())) return true;
  while (other != gettid()) pause();
  return false;
}

}  // namespace

void attach_messages(const systole_boot_module_t* boot) {
  state.boot = boot;
  state.last_act = nullptr;
  state.descriptors_are_open = nullptr;
}

void set_last_act(void (*act)()) { state.last_act = act; }

void say(std::string_view text) {
  const std::string line = cat("systole: ", text, "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
  std::fflush(stderr);
}

void warn(std::string_view text) {
  std::string count;
  if (has_peers()) {
    const OobGather call(*state.boot, OobGather::topic_of(text));
    const bool is_old = call.has_root();
    if (is_old || call.offer()) {
      call.answer();
      if (is_old || !call.is_root()) return;
      count = count_text(call.hear(kTimeToJoin, [](const systole_boot_module_t& boot) {
        int status = 0;
        return boot.ending != nullptr && boot.ending(&status) != 0;
      }));
      if (!call.is_root()) return;  // another offer has come to light
    }
  }
  say(with_pe("warning", text) + count);
}

void watch_descriptors(bool (*are_open)()) { state.descriptors_are_open = are_open; }

void check_descriptors() {
  if (const auto are_open = state.descriptors_are_open.load(); are_open == nullptr || are_open())
    return;
  // The launcher is out of reach as well, and ends the job when it sees this process go.
  take_over_ending();
  say(with_pe("error",
              "the program has closed descriptors that it did not open, and with them this PE's "
              "connections to the job"));
  flush_streams_for_good();
  _exit(1);
}

void fatal(std::string_view text) {
  check_descriptors();  // then that is the cause
  // An error in the out-of-band gather itself comes back here.
  std::optional<OobGather> call;
  if (take_over_ending() && has_peers()) {
    call.emplace(*state.boot, OobGather::topic_of(text)).answer();
  }
  if (const auto act = state.last_act.exchange(nullptr)) act();
  if (state.boot == nullptr || state.boot->abort(1) != 0) {
    say(with_pe("error", text) + (call ? count_text(call->hear(kTimeToJoin)) : "") +
        limit_reached(text));
  }
  flush_and_exit(1);
}

void exit_with_job(int status) {
  // An exit handler that waits for a peer comes back here, and exit must not be called twice.
  if (!take_over_ending() || state.is_past_exit_handlers) flush_and_exit(status);
  std::exit(status);
}

void pass_exit_handlers() { state.is_past_exit_handlers = true; }

bool exiting_with_job() { return state.ending_thread.load() != 0; }

}  // namespace systole
