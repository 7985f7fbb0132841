#include "runtime/debug/crash.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>

#include "framework/util/elf_file.hpp"
#include "framework/util/text.hpp"
#include "runtime/memory/write_guard.hpp"

namespace systole {
namespace {

constexpr size_t kCrashStackBytes = size_t{256} << 10U;
constexpr int kOwnFrames = 2;  // the handler, and the kernel's return from it
constexpr time_t kSecondsForNames = 2;

// Global, because a signal handler has no other way in.
struct {
  void (*before_core)(int signal) = nullptr;
  int pe = -1;
  pid_t process = 0;
  std::atomic<pid_t> thread = 0;  // the first to crash
  std::atomic<bool> printed = false;
  std::array<void*, 64> frames{};
  int n_frames = 0;
} constinit crash;

// "main+0x2a (./program+0x1153)", where the last number is what addr2line takes.
std::string frame_text(uintptr_t address,
                       std::map<std::string, std::vector<ElfFile::Symbol>>& files) {
  const auto hex = [](uintptr_t number) {
    return number == 0 ? "0" : cat(reinterpret_cast<void*>(number));
  };
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(reinterpret_cast<void*>(address), &info, reinterpret_cast<void**>(&object),
              RTLD_DL_LINKMAP) == 0) {
    return hex(address);
  }
  const std::string path = *object->l_name != '\0' ? object->l_name : "/proc/thread-self/exe";
  const auto [file, is_new] = files.try_emplace(path);
  if (is_new) file->second = ElfFile(path).symbols(STT_FUNC);
  const uintptr_t offset = address - object->l_addr;
  std::string name = "?";
  for (const ElfFile::Symbol& symbol : file->second) {
    if (offset - symbol.start < symbol.size)
      name = cat(demangled(symbol.name), "+", hex(offset - symbol.start));
  }
  if (name == "?" && info.dli_sname != nullptr) name = demangled(info.dli_sname);
  return cat(name, " (", info.dli_fname, "+", hex(offset), ")");
}

void print_heading(int signal, const siginfo_t* info, std::array<char, 160>& text) {
  std::array<char, 32> who{};
  std::array<char, 40> where{};
  const bool is_pe = crash.pe >= 0 && getpid() == crash.process;
  std::snprintf(who.data(), who.size(), is_pe ? "PE %d" : "process %d",
                is_pe ? crash.pe : getpid());
  if (info != nullptr && info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS))
    std::snprintf(where.data(), where.size(), " at address %p", info->si_addr);
  std::snprintf(text.data(), text.size(), "systole: %s got SIG%s%s; backtrace:\n", who.data(),
                sigabbrev_np(signal), where.data());
}

void write_error(std::string_view text) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
}

// Reading the symbol tables needs malloc, which the crash may have left broken or locked. Then a
// second signal, or this timer's, brings the handler back to print what needs none.
void print_backtrace(int signal, const siginfo_t* info) {
  sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_SIGNAL};
  const itimerspec limit{.it_value = {kSecondsForNames, 0}};
  if (timer_t timer{}; timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
    timer_settime(timer, 0, &limit, nullptr);

  std::array<char, 160> heading{};
  print_heading(signal, info, heading);
  std::string text = heading.data();
  auto& files = *new std::map<std::string, std::vector<ElfFile::Symbol>>;
  for (int i = kOwnFrames; i < crash.n_frames; ++i) {
    // A return address may belong to the next line, or the next function.
    const uintptr_t address = reinterpret_cast<uintptr_t>(crash.frames.at(static_cast<size_t>(i))) -
                              (i > kOwnFrames ? 1 : 0);
    text += cat("  #", i - kOwnFrames, " ", frame_text(address, files), "\n");
  }
  if (!crash.printed.exchange(true)) write_error(text);
}

void print_bare_backtrace(int signal) {
  if (crash.printed.exchange(true)) return;
  std::array<char, 160> heading{};
  print_heading(signal, nullptr, heading);
  write_error(heading.data());
  backtrace_symbols_fd(crash.frames.data() + kOwnFrames, crash.n_frames - kOwnFrames,
                       STDERR_FILENO);
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  static int first_signal = 0;
  pid_t first = 0;
  if (crash.thread.compare_exchange_strong(first, gettid())) {
    first_signal = signal;
    crash.before_core(signal);
    crash.n_frames = backtrace(crash.frames.data(), static_cast<int>(crash.frames.size()));
    // That one is the user's own doing, and reaches every PE.
    if (signal != SIGQUIT) print_backtrace(signal, info);
  } else {
    while (first != gettid() && info->si_code != SI_TIMER) pause();
    print_bare_backtrace(first_signal);
  }
  std::signal(first_signal, SIG_DFL);
  // A fault comes again on return, so that the core shows it and not this handler.
  const bool repeats = first == 0 && info->si_code > 0 && signal != SIGTRAP && signal != SIGSYS &&
                       signal != SIGQUIT && signal != SIGXCPU;
  if (!repeats) raise(first_signal);
}

// So that the handler can run when this thread's stack has overflowed.
void add_signal_stack() {
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) return;
  stack = {.ss_sp = mmap(nullptr, kCrashStackBytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0),
           .ss_size = kCrashStackBytes};
  if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, nullptr);
}

}  // namespace

void report_crashes(void (*before_core)(int signal)) {
  crash.before_core = before_core;
  // Its first call loads a library.
  backtrace(crash.frames.data(), 1);
  struct sigaction action{};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal :
       {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS, SIGXCPU, SIGQUIT}) {
    struct sigaction old{};
    sigaction_behind_guard(signal, nullptr, &old);
    if (old.sa_handler != SIG_DFL) continue;
    if (signal == SIGSEGV) add_signal_stack();
    sigaction_behind_guard(signal, &action, nullptr);
  }
}

void name_crashes(int pe) {
  crash.pe = pe;
  crash.process = getpid();
}

}  // namespace systole
