// The out-of-band gathers of boot.h, by PMIx publish and lookup.
#pragma once

#include <atomic>

#include "client.hpp"

namespace pmix {

class OobGathers {
 public:
  explicit OobGathers(const Client& client) : client_(client) {}

  // Forgets the out-of-band gathers of the last init.
  void begin() { ++epoch_; }

  bool offer_root(uint64_t topic);
  int root(uint64_t topic);
  void contribute(uint64_t topic, const std::string& text);
  std::optional<std::string> contribution(uint64_t topic, int pe);

 private:
  std::string key_of(uint64_t topic, const std::string& part) const;
  bool server_answers() const;
  template <class Result>
  bool arrives(const std::future<Result>& result);
  void publish(const std::string& key, const std::string& text);
  std::optional<std::string> read(const std::string& key);

  const Client& client_;
  // Sequentially consistent: none of this is on a fast path.
  std::atomic<uint64_t> epoch_ = 0;
  std::atomic<Clock::time_point> unavailable_until_{};
};

}  // namespace pmix
