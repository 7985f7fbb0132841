#include "watch.hpp"

#include <utility>

namespace pmix {

using namespace std::chrono_literals;

void Watch::poll(For what) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !has_board_) return;
  // The whole job looks a thousand times a second at most, and none in short waits.
  const auto period = std::max(150ms, 1ms * client_.n_pes());
  if (answer_.valid()) {
    if (!ready(answer_)) return;
    const std::optional<Notices> notices = answer_.get();
    has_board_ = notices.has_value();
    if (!notices) return;
    ending_.read(*notices);
    departures_.read(*notices);
  }
  const Clock::time_point now = Clock::now();
  if (now - std::exchange(last_poll_, now) > period) next_look_ = now + period;
  if (now < next_look_) return;
  next_look_ = now + period;
  std::vector<std::string> keys;
  if (what == For::kDepartures) keys = departures_.wanted();
  keys.emplace_back(Ending::kKey);
  answer_ = client_.look_up(keys);
}

void Watch::settle() {
  const std::scoped_lock lock(mutex_);
  if (answer_.valid()) std::exchange(answer_, {}).wait_for(2s);
}

}  // namespace pmix
