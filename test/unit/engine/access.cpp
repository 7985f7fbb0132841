// What the engine's puts, gets and atomics find and leave.
#include <algorithm>
#include <list>
#include <numeric>

#include "calls.hpp"

namespace mock {
namespace {

// Gives turns to programs in any order, also while others of them wait.
void interleave(Job& job, int programs, int turns, const std::function<void(int)>& take_turn) {
  Random& random = job.fabric.random;
  std::vector<char> is_running(programs);
  const auto run_one = [&] {
    const int program = random.below(programs);
    if (turns == 0 || std::exchange(is_running[program], 1) != 0) return;
    --turns;
    take_turn(program);
    is_running[program] = 0;
  };
  job.meanwhile = run_one;
  while (turns > 0) {
    run_one();
    if (random.one_in(4)) job.step();
  }
  job.meanwhile = [] {};
}

// A program of random operations on an area of its own at each PE. It uses the least of fence and
// quiet that keeps it free of races, so a sequential model says what each must find and leave.
class Accessor {
 public:
  Accessor(Job& job, int pe, size_t start, size_t bytes)
      : job_(job), random_(job.fabric.random), context_(job, pe), start_(start), bytes_(bytes) {
    model_.fill(std::string(bytes, '\0'));
  }

  void take_turn() {
    // Keeping to one target makes operations meet.
    if (random_.one_in(6)) target_ = random_.below(kPes);
    const int choice = random_.below(16);
    if (choice < 7) return put_any();
    if (choice < 9) return get_any();
    if (choice < 10) return get_constants();
    if (choice < 15) return atomic_any();
    quiet(random_.one_in(2) ? target_ : -1);
  }

  void quiet(int pe) {
    context_.quiet(pe);
    const auto is_covered = [&](int target) { return pe < 0 || target == pe; };
    for (int target = 0; target < kPes; ++target) {
      if (is_covered(target)) REQUIRE(same({&job_.memory(target)[start_], bytes_}, model_[target]));
    }
    std::erase_if(pending_, [&](const Access& access) {
      if (is_covered(access.pe) && access.expected) REQUIRE(same(access.buffer, *access.expected));
      return is_covered(access.pe);
    });
  }

 private:
  struct Access {
    int pe;
    size_t at;
    size_t bytes;
    bool writes;
    bool is_fenced;
    std::string buffer;
    std::optional<std::string> expected;  // in the buffer
  };

  Access& begin(size_t at, size_t bytes, bool writes) {
    bool needs_fence = false;
    bool needs_quiet = false;
    for (const Access& other : pending_) {
      if (other.pe != target_ || other.at >= at + bytes || at >= other.at + other.bytes) continue;
      needs_fence |= writes && other.writes && !other.is_fenced;
      needs_quiet |= writes != other.writes;
    }
    if (needs_quiet) {
      quiet(target_);
    } else if (needs_fence) {
      context_.fence();
      for (Access& other : pending_) other.is_fenced = true;
    }
    return pending_.emplace_back(Access{target_, at, bytes, writes});
  }
  Access& begin_anywhere(bool writes) {
    const size_t most = random_.one_in(3) ? bytes_ : 1 + random_.size(10);
    const size_t bytes = 1 + random_.below(std::min(most, bytes_));
    return begin(random_.size(18) % (bytes_ - bytes + 1), bytes, writes);
  }
  systole_mca_remote_t place(const Access& access) const {
    return {access.pe, 0, start_ + access.at};
  }

  void put_any() {
    Access& access = begin_anywhere(true);
    access.buffer = job_.noise(access.bytes);
    model_[target_].replace(access.at, access.bytes, access.buffer);
    const Wait wait = any_wait(random_);
    context_.put(place(access), access.buffer, wait);
    if (wait == Wait::kYes) std::memset(access.buffer.data(), '!', access.bytes);
  }
  void read(Access& access, systole_mca_remote_t source, const std::string& expected) {
    access.buffer.assign(expected.size(), '?');
    access.expected = expected;
    const Wait wait = any_wait(random_);
    context_.get(access.buffer, source, wait);
    if (wait == Wait::kYes) REQUIRE(same(access.buffer, expected));
  }
  void get_any() {
    Access& access = begin_anywhere(false);
    read(access, place(access), model_[target_].substr(access.at, access.bytes));
  }
  void get_constants() {
    const size_t at = random_.below(Job::kReadOnlyBytes);
    read(begin(0, 0, false), {target_, Job::kReadOnly, at},
         job_.constants(target_).substr(at, 1 + random_.size(13)));
  }
  void atomic_any() {
    const size_t size = random_.one_in(2) ? 4 : 8;
    Access& access = begin(random_.size(5) * size, size, true);
    std::string& model = model_[target_];
    const engine::Amo amo{static_cast<systole_atomic_op_t>(random_.below(SYSTOLE_ATOMIC_XOR + 1)),
                          size, word_at(job_.noise(8), 0, size),
                          word_at(model, access.at, size) ^ random_.below(2U)};
    // With a guard after the result.
    access.expected = model.substr(access.at, size) + "????";
    access.buffer.assign(size + 4, '?');
    apply_amo(&model[access.at], amo);
    if (amo.op > SYSTOLE_ATOMIC_CSWAP && random_.one_in(2)) {
      access.expected.reset();
      return context_.update(place(access), amo);
    }
    const Wait wait = any_wait(random_);
    context_.fetch(place(access), amo, access.buffer.data(), wait);
    if (wait == Wait::kYes) REQUIRE(access.buffer == *access.expected);
  }

  Job& job_;
  Random& random_;
  Context context_;
  size_t start_;
  size_t bytes_;
  int target_ = 0;
  std::array<std::string, kPes> model_;
  std::list<Access> pending_;  // since the last quiet
};

void check_accesses(Random& random, const Setup& setup, int programs, size_t area, int turns) {
  Job job(random, setup, programs * area);
  std::deque<Accessor> accessors;
  for (int i = 0; i < programs; ++i) accessors.emplace_back(job, i % kPes, i * area, area);
  interleave(job, programs, turns, [&](int i) { accessors[i].take_turn(); });
  for (Accessor& accessor : accessors) accessor.quiet(-1);
}

}  // namespace

TEST_CASE("engine_random_accesses_agree_with_a_sequential_model") {
  for_seeds(60, [](Random& random) {
    Setup setup(random);
    setup.traits.zero_copy = size_t{16} << random.below(8);
    check_accesses(random, setup, 1 + random.below(6), 2048, 80);
  });
}

TEST_CASE("engine_accesses_that_are_larger_than_a_message_agree_with_the_model") {
  for_seeds(12, [](Random& random) {
    Setup setup(random);
    setup.traits.zero_copy = random.one_in(2) ? 100'000 : SIZE_MAX;
    check_accesses(random, setup, 2, 160'000, 40);
  });
}

TEST_CASE("engine_additions_from_all_pes_to_one_word_each_fetch_another_value") {
  for_seeds(20, [](Random& random) {
    constexpr int kAdditions = 30;
    Job job(random, Setup(random), 64);
    const size_t size = random.one_in(2) ? 4 : 8;
    std::deque<Context> contexts;
    for (int i = 0; i < 2 * kPes; ++i) contexts.emplace_back(job, i % kPes);
    std::deque<uint64_t> fetched;
    interleave(job, 2 * kPes, kAdditions, [&](int i) {
      contexts[i].fetch({0, 0, 8}, {SYSTOLE_ATOMIC_ADD, size, 1}, &fetched.emplace_back(),
                        any_wait(random));
    });
    for (Context& context : contexts) context.quiet();
    std::ranges::sort(fetched);
    std::deque<uint64_t> all(kAdditions);
    std::iota(all.begin(), all.end(), 0);
    REQUIRE(fetched == all);
    REQUIRE(word_at(job.memory(0), 8) == kAdditions);
  });
}

TEST_CASE("engine_strided_puts_and_gets_move_only_their_blocks") {
  for_seeds(20, [](Random& random) {
    Job job(random, Setup(random), 1 << 12);
    Context context(job, 0);
    const size_t bytes = 1 + random.size(8);
    const size_t count = 1 + random.below(8);
    const auto dense = static_cast<ptrdiff_t>(bytes);
    const std::string data = job.noise(count * bytes);
    std::string expected = job.memory(1);
    for (size_t i = 0; i < count; ++i)
      expected.replace(2 * i * bytes, bytes, data, i * bytes, bytes);
    context.put_blocks({1, 0, 0}, data.data(), {bytes, count, 2 * dense, dense});
    context.quiet();
    REQUIRE(same(job.memory(1), expected));
    std::string back(data.size(), '?');
    context.get_blocks(back.data(), {1, 0, 0}, {bytes, count, dense, 2 * dense});
    REQUIRE(same(back, data));
  });
}

}  // namespace mock
