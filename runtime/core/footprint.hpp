// Tells the program's threads and signal handlers from those of Systole and its libraries.
#pragma once

#include <csignal>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <vector>

namespace systole {

// Lives while the runtime starts. Threads and signal handlers that appear meanwhile are the
// library's. Descriptors get high numbers meanwhile: if the program closes them all, its own files
// then take other numbers, and no network library writes to those.
class LibraryStart {
 public:
  LibraryStart();
  ~LibraryStart();
  LibraryStart(const LibraryStart&) = delete;
  LibraryStart& operator=(const LibraryStart&) = delete;

 private:
  std::set<pid_t> threads_;
  std::vector<sighandler_t> handlers_;
  std::vector<int> placeholders_;
};

// A thread that leaves signals to the program's. Its name must start with "systole-".
std::thread library_thread(const char* name, std::function<void()> body);

// Such as "a child process": something outside the library that may yet change this process's
// memory, while so many of its threads wait. Empty if there is nothing.
std::string what_else_may_write(int waiting_threads);

// If the calling thread, the main one, ends in pthread_exit, the process exits with the program's
// last thread. The library's threads would keep it alive.
void exit_with_last_thread();

}  // namespace systole
