#include "framework/base/messages.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace systole {
namespace {

// Outside the runtime object, because errors also come before and after its life.
struct {
  const systole_boot_module_t* boot = nullptr;
  std::atomic<pid_t> ending_thread = 0;
} constinit state;

std::string with_pe(std::string_view kind, std::string_view text) {
  return cat(kind, state.boot != nullptr ? cat(" on PE ", state.boot->pe()) : "", ": ", text);
}

[[noreturn]] void flush_and_exit(int status) {
  // Unlike fflush(NULL), this does not wait for a thread that is blocked reading stdin.
  fcloseall();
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

void attach_messages(const systole_boot_module_t* boot) { state.boot = boot; }

void say(std::string_view text) {
  const std::string line = cat("systole: ", text, "\n");
  std::fwrite(line.data(), 1, line.size(), stderr);
  std::fflush(stderr);
}

void warn(std::string_view text) { say(with_pe("warning", text)); }

void fatal(std::string_view text) {
  take_over_ending();
  if (state.boot == nullptr || state.boot->abort(1) != 0) say(with_pe("error", text));
  flush_and_exit(1);
}

void exit_with_job(int status) {
  // An exit handler that waits for a peer comes back here, and exit must not be called twice.
  if (!take_over_ending()) flush_and_exit(status);
  std::exit(status);
}

bool exiting_with_job() { return state.ending_thread.load() != 0; }

}  // namespace systole
