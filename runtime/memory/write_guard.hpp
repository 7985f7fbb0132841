// Holds back every write to a range of memory while it is copied and replaced.
#pragma once

#include <csignal>
#include <cstddef>

namespace systole {

// Blocks this thread's signals, and stalls any other thread that writes to the range until the
// guard is gone. One guard at a time.
class WriteGuard {
 public:
  WriteGuard(char* base, size_t bytes, int protection);
  ~WriteGuard();
  WriteGuard(const WriteGuard&) = delete;
  WriteGuard& operator=(const WriteGuard&) = delete;

 private:
  char* base_;
  size_t bytes_;
  int protection_;
  bool threads_;
  sigset_t mask_{};
};

// As sigaction. A guard may have left a handler of SIGSEGV; this then is about the one that it
// passes other faults to.
void sigaction_behind_guard(int signal, const struct sigaction* action, struct sigaction* old);

}  // namespace systole
