// A team's schedules, kept so that a collective that is repeated is built only once.
#pragma once

#include <memory>

#include "algorithms.hpp"

namespace basic {

// The caller holds the team's lock.
class Plans {
 public:
  explicit Plans(const TeamConfig& config);
  ~Plans();
  Plans(const Plans&) = delete;
  Plans& operator=(const Plans&) = delete;

  // False if too many are running. Otherwise the request completes when its schedule does.
  bool start(const Algorithm& algorithm, Request& request);
  bool poll(const Request& request) const;
  // Whether any that is running awaits the PE.
  bool awaits(int pe) const;

 private:
  struct Plan;

  void describe(const Algorithm& algorithm, const Request& request);
  bool make_room();

  const systole_sched_module_t& sched_;
  const TeamConfig& config_;
  std::vector<std::unique_ptr<Plan>> plans_;  // the most recently used last
  std::vector<size_t> key_;
};

}  // namespace basic
