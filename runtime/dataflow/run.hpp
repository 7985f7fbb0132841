// One run of an array in this process: its workers, and the calling thread that looks after them.
#pragma once

#include <latch>
#include <thread>

#include "runtime/dataflow/worker.hpp"
#include "runtime/handles/dependents.hpp"
#include "runtime/handles/termination.hpp"

namespace systole {
class Runtime;
}  // namespace systole

namespace systole::prt {

class Run final : public RunState, Dependent {
 public:
  Run(Array& array, Runtime& runtime, Team& team);
  ~Run();

  // Collective. Returns the seconds that it took.
  double execute();

 private:
  void detach() override;
  void check_agreement() const;
  void start_workers();
  void serve(Worker& worker, const std::vector<unsigned>& cpus);
  TerminationDetector::Counts coordinate();
  bool detect_termination(std::optional<TerminationDetector::Counts>& verdict);
  void relieve();
  void order_all(Worker::Order order);
  void stop() override;
  bool workers_have_fired();
  void end_workers();
  void agree_on_cancellation();

  Runtime& runtime_;
  Workers workers_;
  std::vector<std::thread> threads_;
  std::latch warmed_;
  std::latch gate_{1};
  TerminationDetector termination_{"prt_vsa_run", group.team()};
  uint64_t rounds_seen_ = 0;
  bool holds_blocks_ = false;  // packets may have device or pinned memory of the runtime
};

}  // namespace systole::prt
