// systole-sort: a distributed bucket sort of generated 32-bit keys.
//
// Each PE owns an equal range of key values. It groups its keys by owner, claims room at each
// owner with a fetch-and-add, puts the group there, and sorts what it has received.
#include <shmem.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace {

using Key = uint32_t;

constexpr const char* kUsage =
    R"(usage: oshrun -n PES systole-sort [--keys N] [--repeat R] [--seed S]
  --keys N    keys in the whole job (default 16777216)
  --repeat R  sorts to time; the best is reported (default 3)
  --seed S    chooses the keys (default 1)
)";

struct Options {
  uint64_t keys = uint64_t{1} << 24U;
  uint64_t repeat = 3;
  uint64_t seed = 1;
};

// Collective: all PEs have the same reason to stop, and one says it.
[[noreturn]] void stop(int status, const std::string& text) {
  if (shmem_my_pe() == 0) std::fputs(text.c_str(), status == 0 ? stdout : stderr);
  std::fflush(stdout);
  shmem_barrier_all();
  shmem_global_exit(status);
}

Options parse(std::span<char*> arguments) {
  Options options;
  for (size_t i = 0; i < arguments.size(); i += 2) {
    const std::string flag = arguments[i];
    if (flag == "--help" || flag == "-h") stop(0, kUsage);
    uint64_t* target = flag == "--keys"     ? &options.keys
                       : flag == "--repeat" ? &options.repeat
                       : flag == "--seed"   ? &options.seed
                                            : nullptr;
    if (target == nullptr) stop(2, "systole-sort: unknown argument '" + flag + "'\n" + kUsage);
    const std::string_view text = i + 1 < arguments.size() ? arguments[i + 1] : "";
    const auto [end, error] = std::from_chars(text.begin(), text.end(), *target);
    if (error != std::errc() || end != text.end() || options.repeat == 0) {
      stop(2, "systole-sort: " + flag + " takes a whole number" +
                  (flag == "--repeat" ? " above 0" : "") + ", not '" + std::string(text) + "'\n");
    }
  }
  return options;
}

// SplitMix64: key i depends only on i and the seed, not on the number of PEs.
uint64_t mix(uint64_t value) {
  value = (value + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30U) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27U) * 0x94d049bb133111eb;
  return value ^ value >> 31U;
}

// The same for any order of the keys.
uint64_t fingerprint(std::span<const Key> keys) {
  return std::transform_reduce(keys.begin(), keys.end(), uint64_t{0}, std::plus(), mix);
}

uint64_t sum_over_pes(uint64_t value) {
  static uint64_t word;
  word = value;
  shmem_sum_reduce(SHMEM_TEAM_WORLD, &word, &word, 1);
  return word;
}

// A stable counting sort. Afterwards ends[d] is where the keys with digit d end.
template <class Digit>
void distribute(std::span<const Key> from, Key* to, std::span<size_t> ends, Digit digit) {
  std::ranges::fill(ends, 0);
  for (const Key key : from) ++ends[digit(key)];
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), size_t{0});
  for (const Key key : from) to[ends[digit(key)]++] = key;
}

class Sorter {
 public:
  // Uniform keys stray from the mean by a few times its square root.
  explicit Sorter(uint64_t keys)
      : capacity_(keys / pes_ + 16 * static_cast<size_t>(std::sqrt(keys / pes_)) + 256),
        inbox_(static_cast<Key*>(shmem_calloc(capacity_, sizeof(Key)))),
        received_(static_cast<size_t*>(shmem_malloc(sizeof(size_t)))) {
    if (inbox_ == nullptr || received_ == nullptr) {
      stop(1,
           "systole-sort: the symmetric heap is too small for " + std::to_string(keys) + " keys\n");
    }
    spare_.resize(capacity_);
  }
  ~Sorter() {
    shmem_free(received_);
    shmem_free(inbox_);
  }
  Sorter(const Sorter&) = delete;
  Sorter& operator=(const Sorter&) = delete;

  size_t owner(Key key) const { return key * pes_ >> 32U; }

  // Collective. Returns this PE's range of the keys, in order.
  std::span<const Key> sort(std::span<const Key> keys) {
    *received_ = 0;
    std::vector<size_t> ends(pes_);
    distribute(keys, spare_.data(), ends, [&](Key key) { return owner(key); });
    shmem_barrier_all();
    for (size_t i = 0; i < pes_; ++i) {
      const size_t pe = (static_cast<size_t>(shmem_my_pe()) + i) % pes_;
      const size_t first = pe == 0 ? 0 : ends[pe - 1];
      deliver(std::span(spare_).subspan(first, ends[pe] - first), static_cast<int>(pe));
    }
    shmem_barrier_all();
    sort_inbox();
    return {inbox_, *received_};
  }

 private:
  void deliver(std::span<const Key> group, int pe) {
    if (group.empty()) return;
    const size_t at = shmem_atomic_fetch_add(received_, group.size(), pe);
    if (at + group.size() > capacity_) {
      std::fprintf(stderr, "systole-sort: PE %d has more keys than it made room for\n", pe);
      shmem_global_exit(1);
    }
    shmem_put_nbi(inbox_ + at, group.data(), group.size(), pe);
  }

  // An even number of radix passes, so that the result ends up in the inbox.
  void sort_inbox() {
    std::array<size_t, 256> ends{};
    Key* from = inbox_;
    Key* to = spare_.data();
    for (unsigned shift = 0; shift < 32; shift += 8, std::swap(from, to)) {
      distribute({from, *received_}, to, ends, [=](Key key) { return key >> shift & 0xffU; });
    }
  }

  size_t pes_ = static_cast<size_t>(shmem_n_pes());
  size_t capacity_;
  Key* inbox_;
  size_t* received_;
  std::vector<Key> spare_;
};

bool run(const Options& options) {
  const auto me = static_cast<uint64_t>(shmem_my_pe());
  const auto pes = static_cast<uint64_t>(shmem_n_pes());
  Sorter sorter(options.keys);
  std::vector<Key> keys(options.keys / pes + (me < options.keys % pes ? 1 : 0));
  for (size_t i = 0; i < keys.size(); ++i)
    keys[i] = static_cast<Key>(mix(mix(options.seed) + i * pes + me));

  double best = INFINITY;
  bool correct = true;
  for (uint64_t i = 0; i < options.repeat; ++i) {
    shmem_barrier_all();
    const auto start = std::chrono::steady_clock::now();
    const std::span<const Key> sorted = sorter.sort(keys);
    shmem_barrier_all();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());

    const bool in_order =
        std::ranges::is_sorted(sorted) && (sorted.empty() || (sorter.owner(sorted.front()) == me &&
                                                              sorter.owner(sorted.back()) == me));
    correct = sum_over_pes(in_order ? 0 : 1) == 0 && sum_over_pes(sorted.size()) == options.keys &&
              sum_over_pes(fingerprint(sorted) - fingerprint(keys)) == 0 && correct;
  }
  if (me == 0) {
    std::printf("pes %d\nkeys %s\nseconds %.6f\nkeys_per_second %.0f\nresult %s\n", shmem_n_pes(),
                std::to_string(options.keys).c_str(), best,
                static_cast<double>(options.keys) / best, correct ? "correct" : "WRONG");
  }
  return correct;
}

}  // namespace

int main(int argc, char** argv) {
  shmem_init();
  const bool correct = run(parse({argv + 1, argv + argc}));
  shmem_finalize();
  return correct ? 0 : 1;
}
