// What the engine tells the hang detector.
#include "calls.hpp"

namespace mock {

TEST_CASE("engine_is_settled_only_when_all_that_it_sent_has_arrived") {
  for_seeds(60, [](Random& random) {
    Job job(random, Setup(random), 1 << 17);
    Context context(job, 0);
    const size_t bytes = random.one_in(2) ? 1 + random.size(12) : 70'000;
    Transfer transfer(job, 0, 1, bytes);
    Transfer unmatched(job, 2, 1, bytes);
    unmatched.send();
    const systole_mca_remote_t place{1, 0, 8};
    const std::string data = job.noise(bytes);
    switch (random.below(4)) {
      case 0:
        context.put(place, data, Wait::kNo);
        job.settle();
        REQUIRE(same({&job.memory(1)[place.offset], bytes}, data));
        break;
      case 1:
        context.put_signal(place, data, {{1, 0, 0}, 1, 0}, Wait::kNo);
        job.settle();
        REQUIRE(word_at(job.memory(1), 0) == 1);
        break;
      case 2:
        transfer.receive();
        transfer.send();
        job.settle();
        REQUIRE(transfer.is_received());
        break;
      default:
        transfer.send();
        job.settle();
        transfer.receive();
        job.settle();
        REQUIRE(transfer.is_received());
    }
  });
}

}  // namespace mock
