// Keys and barriers.
//
// Before each barrier, or round, a PE puts one record: why it is there, and the keys that it
// has put since the last round. PMIx waits for a key that is missing, and a launcher may not notice
// that one has changed. A record has neither problem: it always exists, under a name of its own.
//
// The barrier is made of these records, not of PMIx_Fence. Under Slurm that may return before all
// have come, and fails after 300 s; Open MPI's server can crash when PEs are killed in one.
#pragma once

#include <atomic>
#include <mutex>

#include "client.hpp"

namespace pmix {

class Rounds {
 public:
  struct Limits {
    bool collect;
    std::chrono::seconds peer_timeout;  // for an answer from another host; zero for none
  };

  Rounds(const Client& client, const std::vector<int>& hosts);

  // Forgets the keys of the last init.
  void begin(const Limits& limits);

  void put(const std::string& key, std::string_view value);
  std::optional<std::string> get(int pe, const std::string& key);

  void fence();
  // In place of a round, for PEs that init again when this one exits.
  void announce_exit();

 private:
  enum class Purpose : char { kFence = 'f', kExit = 'x' };

  void await(int pe, const std::string& key) const;
  void release(Purpose purpose);
  void put_record(Purpose purpose);
  std::string record(int pe, uint64_t round);

  const Client& client_;
  // The first PE of each host is the parent of the others there, and these first PEs form a tree.
  int parent_ = -1;
  std::vector<int> children_;
  Limits limits_{};
  std::mutex putting_;
  std::string next_record_;
  std::mutex getting_;                // PMIx 4 merges requests about one PE, whatever their keys
  uint64_t first_ = 0;                // the first round of this init
  std::atomic<uint64_t> passed_ = 0;  // sequentially consistent: it is not on a fast path
};

}  // namespace pmix
