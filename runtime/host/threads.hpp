// Tells the program's threads and signal handlers from those of Systole and its libraries.
#pragma once

#include <csignal>
#include <string>
#include <systole/mca/support/thread.hpp>
#include <vector>

namespace systole {

// Lives while the runtime starts. The threads that it starts, and the signal handlers that appear
// meanwhile, are the library's. Descriptors get high numbers meanwhile: if the program closes them
// all, its own files then take other numbers, and no network library writes to those.
class LibraryStart {
 public:
  LibraryStart();
  ~LibraryStart();
  LibraryStart(const LibraryStart&) = delete;
  LibraryStart& operator=(const LibraryStart&) = delete;

 private:
  support::HelperMask mask_{support::HelperMask::kKeep};
  std::vector<sighandler_t> handlers_;
  std::vector<int> placeholders_;
};

// While one lives, its thread counts as a helper though it runs the program's code. It is for the
// workers of a dataflow array, which run only while a thread of the program waits for them.
class LibraryWorker {
 public:
  LibraryWorker();
  ~LibraryWorker();
  LibraryWorker(const LibraryWorker&) = delete;
  LibraryWorker& operator=(const LibraryWorker&) = delete;
};

// A forked child, and its own children, can write to the heap.
void note_fork();

// Such as "a child process": something outside the library that may yet change this process's
// memory, while so many of its threads wait. Empty if there is nothing.
std::string what_else_may_write(int waiting_threads);

// If the calling thread, the main one, ends in pthread_exit, the process exits with the program's
// last thread. The library's threads would keep it alive.
void exit_with_last_thread();

}  // namespace systole
