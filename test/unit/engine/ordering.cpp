// The engine's flags and signals arrive after their data, and without the sender's help.
#include "calls.hpp"

namespace mock {
namespace {

// PE 0 sends blocks to PE 1, and counts them in a word before the first.
class Blocks {
 public:
  static constexpr size_t kMemory = 1 << 17;
  static constexpr systole_mca_remote_t kCounter{1, 0, 0};

  // From now on the job fails whenever the word counts a block that is not there.
  explicit Blocks(Job& job) : job_(job) {
    job.fabric.on_write = [this] {
      for (; seen_ < word_at(job_.memory(1), 0); ++seen_) {
        const auto& [at, data] = blocks_.at(seen_);
        demand(same({&job_.memory(1)[at], data.size()}, data), "a flag overtook its data");
      }
    };
  }

  // Its place and its data.
  std::pair<systole_mca_remote_t, std::string_view> add(size_t bytes) {
    const auto& [at, data] = blocks_.emplace_back(end_, job_.noise(bytes));
    end_ += bytes;
    return {{1, 0, at}, data};
  }
  uint64_t count() const { return blocks_.size(); }
  bool have_arrived() const { return seen_ == blocks_.size(); }

 private:
  Job& job_;
  std::deque<std::pair<size_t, std::string>> blocks_;
  size_t end_ = 4096;
  size_t seen_ = 0;
};

}  // namespace

TEST_CASE("engine_a_flag_after_a_fence_follows_its_data_and_arrives_without_a_quiet") {
  for_seeds(40, [](Random& random) {
    Setup setup(random);
    setup.traits.zero_copy = size_t{16} << random.below(8);
    setup.relaxes_order = random.one_in(2);
    Job job(random, setup, Blocks::kMemory);
    Context context(job, 0);
    Blocks blocks(job);
    for (int round = 0; round < 12; ++round) {
      const auto [place, data] = blocks.add(1 + random.size(13));
      context.put(place, data, any_wait(random));
      context.fence();
      if (const uint64_t count = blocks.count(); random.one_in(2)) {
        context.put(Blocks::kCounter, {reinterpret_cast<const char*>(&count), sizeof count},
                    Wait::kYes);
      } else {
        context.update(Blocks::kCounter, {SYSTOLE_ATOMIC_SWAP, 8, count});
      }
      if (random.one_in(4)) job.run_until("a flag", [&] { return blocks.have_arrived(); });
    }
    job.run_until("the last flag", [&] { return blocks.have_arrived(); });
  });
}

TEST_CASE("engine_a_signal_follows_its_data_and_arrives_with_or_without_a_quiet") {
  for_seeds(60, [](Random& random) {
    Setup setup(random);
    setup.traits.zero_copy = size_t{16} << random.below(8);
    setup.relaxes_order = random.one_in(2);
    Job job(random, setup, Blocks::kMemory);
    Context context(job, random.one_in(8) ? 1 : 0);
    Blocks blocks(job);
    std::deque<std::string> sources;
    for (int round = 0; round < 8; ++round) {
      const auto [place, data] = blocks.add(random.size(13));
      const int add = random.below(2);
      const Wait wait = any_wait(random);
      std::string& source = sources.emplace_back(data);
      context.put_signal(place, source, {Blocks::kCounter, add != 0 ? 1 : blocks.count(), add},
                         wait);
      if (wait == Wait::kYes) std::memset(source.data(), '!', source.size());
      // Only a fence orders one signal after another.
      switch (random.below(3)) {
        case 0: context.fence(); break;
        case 1: job.run_until("a signal", [&] { return blocks.have_arrived(); }); break;
        default: context.quiet(); REQUIRE(word_at(job.memory(1), 0) == blocks.count());
      }
    }
    job.run_until("the last signal", [&] { return blocks.have_arrived(); });
  });
}

}  // namespace mock
