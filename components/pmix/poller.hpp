// Looks up now and then, while a PE waits, whether the job is ending or a PE has left.
#pragma once

#include "departures.hpp"
#include "ending.hpp"

namespace pmix {

class Poller {
 public:
  enum class For { kEnding, kDepartures };

  Poller(const Client& client, Ending& ending, Departures& departures)
      : client_(client), ending_(ending), departures_(departures) {}

  // Does not block.
  void poll(For what);
  // Waits for the request in flight, if any, so that the server need not answer a PE that is gone.
  void settle();

 private:
  const Client& client_;
  Ending& ending_;
  Departures& departures_;
  std::mutex mutex_;
  std::future<std::optional<Published>> answer_;
  Clock::time_point last_poll_;
  Clock::time_point next_look_;
  bool has_lookup_ = true;
};

}  // namespace pmix
