// Ending a job early, with one message and the right status.
//
// A launcher kills every PE as soon as one fails, and takes any exit without PMIx_Finalize for a
// failure. So a PE first claims the ending, by PMIx publish and lookup. Those that lose flush their
// output and stay, until the winner has printed why and has the launcher end them with its status.
#pragma once

#include <atomic>
#include <mutex>

#include "client.hpp"

namespace pmix {

class Ending {
 public:
  static constexpr const char* kKey = "ending";

  explicit Ending(const Client& client) : client_(client) {}

  // Call once, before any claim.
  void publish_token() const;
  // Whether this PE's status counts. If lookup fails, each PE that claims wins.
  bool claim(int status) noexcept;
  void read(const Published& published);

  // The job's status, once this PE knows of a claim.
  std::optional<int> status() const;

  // The last thing that a process does in a job that is ending. Most are killed in it.
  void finish();

 private:
  static constexpr int kNone = -1;

  void claim_by_lookup(int status);
  void begin(int pe, int status);
  void start_watchdogs();
  void ask_launcher();

  const Client& client_;
  std::mutex claiming_;
  bool claimed_ = false;
  std::once_flag begun_;
  int winner_ = kNone;
  Clock::time_point since_;
  // Sequentially consistent. Storing the status publishes the two fields above.
  std::atomic<int> status_ = kNone;
  std::atomic<bool> asked_ = false;
};

}  // namespace pmix
