// Puts, gets and atomics, for any `Access` with the members of ShmemAccess. Each thread has its
// own.
#pragma once

#include <algorithm>

#include "contrib/bench/harness/benchmark.hpp"

namespace bench {

template <class Access, bool kPuts, bool kStreams>
class Transfers final : public Trial {
 public:
  using Trial::Trial;

  void run(uint64_t first, uint64_t end) override {
    if (!leads()) return;
    const int pe = partner();
    if constexpr (kStreams) {
      for (uint64_t i = first; i < end; i += window_) {
        const size_t length = std::min<uint64_t>(window_, end - i) * count();
        for (size_t at = 0; at < length; at += count()) {
          kPuts ? access_.start_put(dest + at, source + at, bytes, pe)
                : access_.start_get(dest + at, source + at, bytes, pe);
        }
        access_.quiet();
      }
    } else {
      for (uint64_t i = first; i < end; ++i) {
        kPuts ? access_.put(dest, source, bytes, pe) : access_.get(dest, source, bytes, pe);
        if (kPuts) access_.quiet();
      }
    }
  }

  void prepare(uint64_t repetitions) override {
    filled_ = std::max(filled_, std::min<uint64_t>(repetitions, window_));
  }

  bool is_right(uint64_t /*done*/) override {
    return !(kPuts ? follows() : leads()) || holds(0, filled_ * count(), partner(), 0);
  }

  void forget() override {
    Trial::forget();
    filled_ = 0;
  }

 private:
  Access access_{*this};
  const size_t window_ = kStreams ? window_for(bytes) : 1;
  uint64_t filled_ = 0;
};

// With no bytes, only the flag travels.
template <class Access>
class PutPingPong final : public Trial {
 public:
  using Trial::Trial;

  void run(uint64_t first, uint64_t end) override {
    const bool serves = leads();
    const bool returns = follows();
    const int pe = partner();
    for (uint64_t turn = first + 1; turn <= end && (serves || returns); ++turn) {
      if (serves) pass(turn, pe);
      access_.wait_for(words, turn);
      if (returns) pass(turn, pe);
    }
    access_.quiet();
  }

  bool is_right(uint64_t done) override {
    return !(leads() || follows()) || (*words == done && holds(0, count(), partner(), 0));
  }

 private:
  void pass(uint64_t turn, int pe) {
    bytes == 0 ? access_.store(words, turn, pe)
               : access_.put_and_store(dest, source, bytes, words, turn, pe);
  }

  Access access_{*this};
};

enum class Counting { kFetchAdd, kCompareSwap, kAdd, kContended, kLocked };

// Each operation adds one to a word.
template <class Access, Counting kHow>
class Counter final : public Trial {
 public:
  using Trial::Trial;

  void run(uint64_t first, uint64_t end) override {
    if (!kAllOnOne && !leads()) return;
    const int pe = kAllOnOne ? 0 : partner();
    uint64_t surprise = 0;
    for (uint64_t i = first; i < end; ++i) {
      if constexpr (kHow == Counting::kFetchAdd) {
        surprise |= access_.fetch_add(words, 1, pe) ^ i;
      } else if constexpr (kHow == Counting::kCompareSwap) {
        surprise |= access_.compare_swap(words, i, i + 1, pe) ^ i;
      } else if constexpr (kHow == Counting::kAdd) {
        access_.add(words, 1, pe);
      } else if constexpr (kHow == Counting::kContended) {
        access_.fetch_add(words, 1, pe);
      } else {
        access_.lock(words + kLockWord);
        access_.store(words, access_.load(words, pe) + 1, pe);
        access_.quiet();
        access_.unlock(words + kLockWord);
      }
    }
    access_.quiet();
    surprised_ = surprised_ || surprise != 0;
  }

  bool is_right(uint64_t done) override {
    if (kAllOnOne) return job.me != 0 || *words == done * static_cast<uint64_t>(job.pes);
    return !surprised_ && *words == (follows() ? done : 0);
  }

 private:
  static constexpr bool kAllOnOne = kHow == Counting::kContended || kHow == Counting::kLocked;
  static constexpr size_t kLockWord = 64;

  Access access_{*this};
  bool surprised_ = false;
};

// An update adds a number that belongs to its word, so that one which strays shows.
template <class Access>
class RandomAccess final : public Trial {
 public:
  using Trial::Trial;

  void run(uint64_t first, uint64_t end) override {
    const auto pes = static_cast<uint64_t>(job.pes);
    const size_t length = count();
    uint64_t random = random_;
    for (uint64_t i = first; i < end; ++i) {
      random = random * 6364136223846793005U + 1442695040888963407U;
      const uint64_t scaled = (random >> 32U) * pes;
      const uint64_t at = (scaled & UINT32_MAX) * length >> 32U;
      access_.add(table_ + at, mark(at, scaled >> 32U), static_cast<int>(scaled >> 32U));
    }
    access_.quiet();
    random_ = random;
  }

  bool is_right(uint64_t done) override {
    uint64_t updates = 0;
    bool whole = true;
    for (size_t at = 0; at < count(); ++at) {
      if (table_[at] == 0) continue;
      const uint64_t each = mark(at, static_cast<uint64_t>(job.me));
      updates += table_[at] / each;
      whole = whole && table_[at] % each == 0;
    }
    return job.sum(static_cast<double>(updates)) == static_cast<double>(done) * job.pes && whole;
  }

  // The table counts every update.
  void forget() override {}

 private:
  static uint64_t mark(uint64_t at, uint64_t pe) { return at + pe + 2; }

  Access access_{*this};
  uint64_t* table_ = reinterpret_cast<uint64_t*>(dest);
  uint64_t random_ = static_cast<uint64_t>(job.me) * 0x9e3779b97f4a7c15U;
};

template <class Access>
void add_one_sided(Benchmarks& list) {
  list.push_back({.name = "put",
                  .family = "rma",
                  .summary = "a put and a quiet",
                  .make = maker<Transfers<Access, true, false>>()});
  list.push_back({.name = "get",
                  .family = "rma",
                  .summary = "a blocking get",
                  .make = maker<Transfers<Access, false, false>>()});
  list.push_back({.name = "put_rate",
                  .family = "rma",
                  .summary = "a nonblocking put, in a stream",
                  .room = room_for_window,
                  .make = maker<Transfers<Access, true, true>>()});
  list.push_back({.name = "get_rate",
                  .family = "rma",
                  .summary = "a nonblocking get, in a stream",
                  .room = room_for_window,
                  .make = maker<Transfers<Access, false, true>>()});
  list.push_back({.name = "put_pingpong",
                  .family = "rma",
                  .summary = "half a round trip of a put with a signal",
                  .operations = 2,
                  .make = maker<PutPingPong<Access>>()});
  list.push_back({.name = "flag_pingpong",
                  .family = "rma",
                  .summary = "half a round trip of one word",
                  .fixed_bytes = 0,
                  .operations = 2,
                  .make = maker<PutPingPong<Access>>()});

  const auto add_counter = [&](const char* name, const char* summary, auto make) {
    list.push_back({.name = name,
                    .family = "atomics",
                    .summary = summary,
                    .fixed_bytes = sizeof(uint64_t),
                    .moves_bytes = false,
                    .make = make});
  };
  using enum Counting;
  add_counter("fetch_add", "a fetch-and-add", maker<Counter<Access, kFetchAdd>>());
  add_counter("compare_swap", "a compare-and-swap", maker<Counter<Access, kCompareSwap>>());
  add_counter("add_rate", "an atomic add, in a stream", maker<Counter<Access, kAdd>>());
  add_counter("contended_add", "a fetch-and-add by every PE on one word",
              maker<Counter<Access, kContended>>());
  add_counter("lock", "an increment by every PE under one lock", maker<Counter<Access, kLocked>>());
  list.push_back({.name = "random_access",
                  .family = "atomics",
                  .summary = "an atomic add by every PE, anywhere in tables of this size",
                  .moves_bytes = false,
                  .make = maker<RandomAccess<Access>>()});
}

}  // namespace bench
