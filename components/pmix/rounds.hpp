// Keys and barriers.
//
// Before each barrier, or round, a PE publishes one record: why it is there, and the keys that it
// has put since the last round. PMIx waits for a key that is missing, and a launcher may not notice
// that one has changed. A record has neither problem: it always exists, under a name of its own.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "client.hpp"

namespace pmix {

class Rounds {
 public:
  struct Limits {
    bool collect;
    Clock::duration patience;           // before a wait looks for a PE that will never come
    std::chrono::seconds peer_timeout;  // for an answer from another host; zero for none
  };

  explicit Rounds(const Client& client) : client_(client) {}

  // Forgets the keys of the last init.
  void begin(const Limits& limits);

  void put(const std::string& key, std::string_view value);
  std::optional<std::string> get(int pe, const std::string& key);

  // These call `meanwhile` while they wait, and nap unless it returns true.
  void fence(const std::function<bool()>& meanwhile);
  void leave(const std::function<bool()>& meanwhile);
  // For PEs that init again when this one exits.
  void announce_exit();

 private:
  enum class Purpose : char { kFence = 'f', kLeave = 'l', kExit = 'x' };

  void pass(Purpose purpose, const std::function<bool()>& meanwhile);
  void pass_on_one_host(Purpose purpose, const std::function<bool()>& meanwhile);
  void pass_fence(Purpose purpose, const std::function<bool()>& meanwhile);
  void check(int pe, const std::string& record, Purpose purpose) const;
  void publish(Purpose purpose);
  std::string record(int pe, uint64_t round);
  int next_pe() const { return (client_.pe() + 1) % client_.n_pes(); }

  const Client& client_;
  Limits limits_{};
  std::mutex putting_;
  std::string unpublished_;
  std::mutex fetching_;               // PMIx 4 merges requests about one PE, whatever their keys
  uint64_t first_ = 0;                // the first round of this init
  std::atomic<uint64_t> passed_ = 0;  // sequentially consistent: it is not on a fast path
};

}  // namespace pmix
