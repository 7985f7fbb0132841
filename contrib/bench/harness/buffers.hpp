// The memory that all measurements of a run use in turn.
#pragma once

#include <array>

#include "contrib/bench/harness/choices.hpp"

namespace bench {

class Buffers {
 public:
  // Collective. Takes what the benchmarks need at that size, or else as much as it may and can.
  Buffers(Job& job, const Choices& choices, const Benchmarks& benchmarks, size_t largest);

  // The same on all PEs.
  bool hold(const Benchmark& benchmark, size_t bytes) const;
  // Tells the user what is left out because they do not.
  void say_lacking(const std::string& what, size_t bytes) const;
  // Fills a thread's part afresh.
  ThreadShare share(const Benchmark& benchmark, size_t bytes, int thread) const;

  Job& job;
  const int threads;
  bool rewrites;

 private:
  // For each thread: a page of words, a source and a dest.
  struct Arena {
    char* base = nullptr;
    size_t room = 0;
  };

  size_t room_for(const Benchmark& benchmark, size_t bytes) const;
  char* allocate(Memory memory, size_t bytes);

  std::array<Arena, 2> arenas_;  // by Memory
  std::unique_ptr<void, void (*)(void*)> private_;
};

}  // namespace bench
