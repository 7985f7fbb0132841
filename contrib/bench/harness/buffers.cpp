#include "contrib/bench/harness/buffers.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace bench {
namespace {

// A quarter of the PE's share of its host, and at most 2 GiB.
double usual_memory(const Job& job) {
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  return std::min(installed / 4 / job.neighbours, 0x1p31);
}

size_t in_whole_pages(size_t bytes) { return (bytes + kPage - 1) / kPage * kPage; }

}  // namespace

Buffers::Buffers(Job& job, const Choices& choices, const Benchmarks& benchmarks, size_t largest)
    : job(job),
      threads(static_cast<int>(choices.threads)),
      rewrites(choices.rewrite),
      private_(nullptr, std::free) {
  for (const Benchmark& each : benchmarks) {
    size_t& room = arenas_.at(static_cast<size_t>(each.memory)).room;
    room = std::max({room, kPage, room_for(each, each.fixed_bytes.value_or(largest))});
  }
  const size_t memory =
      choices.memory != 0 ? choices.memory : static_cast<size_t>(-job.max(-usual_memory(job)));
  const size_t in_use = arenas_[0].room != 0 && arenas_[1].room != 0 ? 2 : 1;
  for (const Memory kind : {Memory::kSymmetric, Memory::kPrivate}) {
    auto& [base, room] = arenas_.at(static_cast<size_t>(kind));
    room = in_whole_pages(std::min(room, memory / in_use / choices.threads / 2));
    for (; room != 0; room = room / 2 / kPage * kPage) {
      base = allocate(kind, choices.threads * (kPage + 2 * room));
      if (job.all(base != nullptr)) break;
    }
  }
}

char* Buffers::allocate(Memory memory, size_t bytes) {
  if (memory == Memory::kSymmetric) return static_cast<char*>(job.allocate_symmetric(bytes));
  private_.reset(std::aligned_alloc(kPage, bytes));
  return static_cast<char*>(private_.get());
}

size_t Buffers::room_for(const Benchmark& benchmark, size_t bytes) const {
  return benchmark.room(bytes, static_cast<size_t>(job.pes));
}

bool Buffers::hold(const Benchmark& benchmark, size_t bytes) const {
  const size_t room = arenas_.at(static_cast<size_t>(benchmark.memory)).room;
  return room != 0 && room_for(benchmark, bytes) <= room;
}

void Buffers::say_lacking(const std::string& what, size_t bytes) const {
  job.say("leaving out " + what + " from " + size_text(bytes) +
          " bytes on, which needs more than --memory or the symmetric heap allows");
}

ThreadShare Buffers::share(const Benchmark& benchmark, size_t bytes, int thread) const {
  const auto& [base, room] = arenas_.at(static_cast<size_t>(benchmark.memory));
  char* own = base + static_cast<size_t>(thread) * (kPage + 2 * room);
  const ThreadShare share{.job = job,
                          .threads = threads,
                          .rewrites = rewrites,
                          .bytes = bytes,
                          .room = room_for(benchmark, bytes),
                          .source = reinterpret_cast<double*>(own + kPage),
                          .dest = reinterpret_cast<double*>(own + kPage + room),
                          .words = reinterpret_cast<uint64_t*>(own)};
  for (size_t i = 0; i < share.room / sizeof(double); ++i) share.source[i] = pattern(job.me, i);
  std::memset(share.dest, 0, share.room);
  std::memset(share.words, 0, kPage);
  return share;
}

}  // namespace bench
