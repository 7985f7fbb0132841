// What a benchmark is. The harness knows no library, so that the peers' programs share it.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace bench {

// The processes that measure together. Every call is collective.
class Job {
 public:
  virtual ~Job() = default;

  virtual double max(double value) = 0;
  virtual double sum(double value) = 0;
  // Memory aligned to a page, or null. It lasts until the job ends.
  virtual void* allocate_symmetric(size_t /*bytes*/) { return nullptr; }

  void meet() { max(0); }
  bool all(bool holds) { return max(holds ? 0 : 1) == 0; }
  // A line on PE 0's standard error. Not collective.
  void say(const std::string& text) const {
    if (me == 0) std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, text.c_str());
  }

  int me = 0;
  int pes = 1;
  int neighbours = 1;  // the PEs of this host, with this one
  std::string library;
};

enum class Memory { kSymmetric, kPrivate };

inline const char* name_of(Memory memory) {
  return memory == Memory::kSymmetric ? "symmetric" : "private";
}

constexpr size_t kPage = 4096;

// What a PE's source holds. Sums of these are exact, in any order.
inline double pattern(int pe, size_t index) { return static_cast<double>(index + 1) * (pe + 1); }

// One thread's share of a measurement. At the start the source holds the pattern, and the rest
// zeros.
struct ThreadShare {
  Job& job;
  int threads;
  bool rewrites;  // as --rewrite asks
  size_t bytes;
  size_t room;  // the bytes of the source, and of the dest
  double* source;
  double* dest;
  uint64_t* words;  // a page of them

  size_t count() const { return bytes / sizeof(double); }

  // The PEs of the first half act on those of the second, which are the likeliest to be on another
  // host. A lone PE is its own partner, and the last of an odd number has none.
  bool leads() const { return job.pes == 1 || job.me < job.pes / 2; }
  bool follows() const { return job.pes == 1 || (!leads() && job.me < job.pes / 2 * 2); }
  int partner() const { return leads() ? job.me + job.pes / 2 : job.me - job.pes / 2; }

  // Whether `length` elements of dest, from `at` on, are those of the PE's source from `from` on.
  bool holds(size_t at, size_t length, int pe, size_t from) const {
    for (size_t i = 0; i < length; ++i) {
      if (dest[at + i] != pattern(pe, from + i)) return false;
    }
    return true;
  }
};

// A benchmark at one size, in one thread. All PEs make, check and destroy theirs in the same order,
// on the main thread.
class Trial : protected ThreadShare {
 public:
  explicit Trial(const ThreadShare& share) : ThreadShare(share) {}
  virtual ~Trial() = default;
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  // What must precede a run of this many repetitions, and is not timed.
  virtual void prepare(uint64_t /*repetitions*/) {}
  // Does the repetitions numbered from `first` to before `end`, and completes them.
  virtual void run(uint64_t first, uint64_t end) = 0;
  // The part of the latest run that counts, if it has a start-up that does not.
  virtual std::optional<double> own_seconds() const { return std::nullopt; }
  // Whether this PE has what `done` repetitions should leave.
  virtual bool is_right(uint64_t done) = 0;
  // Clears what would let a repetition that does nothing pass for right.
  virtual void forget() { std::memset(dest, 0, room); }
};

struct Benchmark {
  std::string name;
  std::string family;
  std::string summary;
  Memory memory = Memory::kSymmetric;
  std::optional<size_t> fixed_bytes;  // if it has only one size
  // How many bytes it needs in each of its buffers.
  std::function<size_t(size_t bytes, size_t pes)> room = [](size_t bytes, size_t) { return bytes; };
  bool moves_bytes = true;  // whether a bandwidth means anything
  double operations = 1;    // in one repetition
  // It starts the threads itself, in each run, and so needs longer runs to settle.
  bool starts_threads = false;
  std::function<std::unique_ptr<Trial>(const ThreadShare&)> make;
};

using Benchmarks = std::vector<Benchmark>;

template <class SomeTrial, class... Argument>
auto maker(Argument... arguments) {
  return [=](const ThreadShare& share) -> std::unique_ptr<Trial> {
    return std::make_unique<SomeTrial>(share, arguments...);
  };
}

// A stream keeps this many transfers in flight, each with a place of its own in the buffers.
inline size_t window_for(size_t bytes) {
  constexpr size_t kMostTransfers = 256;
  constexpr size_t kMostBytes = size_t{256} << 10U;
  return bytes * kMostTransfers <= kMostBytes ? kMostTransfers : (kMostBytes + bytes - 1) / bytes;
}

inline size_t room_for_window(size_t bytes, size_t /*pes*/) { return bytes * window_for(bytes); }

}  // namespace bench
