// The out-of-band gathers of boot.h, as notices on the launcher's board.
#pragma once

#include <atomic>

#include "client.hpp"

namespace pmix {

class OobGathers {
 public:
  explicit OobGathers(const Client& client) : client_(client) {}

  // Forgets the out-of-band gathers of the last init.
  void begin() { ++life_; }

  bool call(uint64_t topic);
  int chair(uint64_t topic);
  void answer(uint64_t topic, const std::string& text);
  std::optional<std::string> heard(uint64_t topic, int pe);

 private:
  std::string key_of(uint64_t topic, const std::string& part) const;
  bool board_answers() const;
  template <class Result>
  bool comes(const std::future<Result>& result);
  void post(const std::string& key, const std::string& text);
  std::optional<std::string> read(const std::string& key);

  const Client& client_;
  // Sequentially consistent: none of this is on a fast path.
  std::atomic<uint64_t> life_ = 0;
  std::atomic<Clock::time_point> no_board_until_{};
};

}  // namespace pmix
