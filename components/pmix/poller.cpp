#include "poller.hpp"

#include <utility>

namespace pmix {

using namespace std::chrono_literals;

void Poller::poll(For what) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !has_lookup_) return;
  // The whole job looks a thousand times a second at most, and none in short waits.
  const auto period = std::max(150ms, 1ms * client_.n_pes());
  if (answer_.valid()) {
    if (!ready(answer_)) return;
    const std::optional<Published> published = answer_.get();
    has_lookup_ = published.has_value();
    if (!published) return;
    ending_.read(*published);
    departures_.read(*published);
  }
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(last_poll_, now) > period) next_look_ = now + period;
  if (now < next_look_) return;
  next_look_ = now + period;
  std::vector<std::string> keys;
  if (what == For::kDepartures) keys = departures_.wanted();
  keys.emplace_back(Ending::kKey);
  answer_ = client_.lookup(keys);
}

void Poller::settle() {
  const std::scoped_lock lock(mutex_);
  if (answer_.valid()) std::exchange(answer_, {}).wait_for(2s);
}

}  // namespace pmix
