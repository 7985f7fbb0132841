// The collectives of one team. They start in order; those on the board also end in order, while
// schedules run side by side.
#pragma once

#include <memory>

#include "direct.hpp"
#include "flags.hpp"
#include "plans.hpp"
#include "rules.hpp"

namespace basic {

class Team {
 public:
  Team(const systole_coll_team_t& view, int radix);

  // Collective and blocking, without the lock. After close no peer reads this PE's board.
  void open(const std::vector<Rule>& rules);
  void close();

  // The caller holds `lock` for these.
  void enqueue(Request& request);
  bool advance();
  bool poll(const Request& request) { return advance() || plans_.poll(request); }
  bool busy() const { return first_ != nullptr; }
  bool awaits(int pe) const;

  SpinLock lock;
  bool listed = false;

 private:
  struct Choice {
    Range bytes;
    const Algorithm* algorithm;
  };

  void choose(const Request& request);
  void run_alone(const Algorithm& algorithm, Request request);

  const systole_coll_team_t& view_;
  std::unique_ptr<Board> board_;  // null unless all members are on this host
  std::array<std::vector<Choice>, SYSTOLE_COLL_N_OPS> choices_;

  Request* first_ = nullptr;  // linked through module[0]
  Request* last_ = nullptr;
  const Algorithm* algorithm_ = nullptr;  // of the first; null until it has begun
  size_t next_choice_ = 0;
  Flags flags_;
  Direct direct_;
  Plans plans_;
};

}  // namespace basic
