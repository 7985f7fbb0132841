// systole-sort: a distributed bucket sort of generated 32-bit keys.
//
// Each PE owns an equal range of key values. It groups its keys by owner, claims room at each
// owner with a fetch-and-add, puts the group there, and sorts what it has received.
#include <shmem.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "contrib/apps/common/app.hpp"

namespace {

using app::mix;
using Key = uint32_t;

constexpr const char* kUsage =
    R"(usage: oshrun -n PES systole-sort [--keys N] [--repeat R] [--seed S]
  --keys N    keys in the whole job (default 16777216)
  --repeat R  sorts to time; the best is reported (default 3)
  --seed S    chooses the keys (default 1))";

struct Options {
  uint64_t keys = uint64_t{1} << 24U;
  uint64_t repeat = 3;
  uint64_t seed = 1;
};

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
      app::stop(app::kFailed,
                "the symmetric heap is too small for " + std::to_string(keys) + " keys");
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
      app::fail("PE " + std::to_string(pe) + " has more keys than it made room for");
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

bool run(std::span<char*> arguments) {
  Options options;
  app::parse(arguments, kUsage,
             {app::number("--keys", options.keys), app::number("--repeat", options.repeat, 1),
              app::number("--seed", options.seed)});
  const auto me = static_cast<uint64_t>(shmem_my_pe());
  const auto pes = static_cast<uint64_t>(shmem_n_pes());
  Sorter sorter(options.keys);
  std::vector<Key> keys(options.keys / pes + (me < options.keys % pes ? 1 : 0));
  for (size_t i = 0; i < keys.size(); ++i)
    keys[i] = static_cast<Key>(mix(mix(options.seed) + i * pes + me));

  double best = INFINITY;
  bool correct = true;
  for (uint64_t i = 0; i < options.repeat; ++i) {
    std::span<const Key> sorted;
    best = std::min(best, app::seconds_for([&] { sorted = sorter.sort(keys); }));

    const bool in_order =
        std::ranges::is_sorted(sorted) && (sorted.empty() || (sorter.owner(sorted.front()) == me &&
                                                              sorter.owner(sorted.back()) == me));
    correct = sum_over_pes(in_order ? 0 : 1) == 0 && sum_over_pes(sorted.size()) == options.keys &&
              sum_over_pes(fingerprint(sorted) - fingerprint(keys)) == 0 && correct;
  }
  app::report("pes", shmem_n_pes());
  app::report("keys", std::to_string(options.keys));
  app::report("seconds", best, 6);
  app::report("keys_per_second", static_cast<double>(options.keys) / best);
  return correct;
}

}  // namespace

int main(int argc, char** argv) { return app::run_job(argc, argv, run); }
