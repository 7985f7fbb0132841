// The benchmark of firings, in oneTBB's flow graph: one process, with --threads.
#include <tbb/flow_graph.h>
#include <tbb/global_control.h>

#include <deque>

#include "contrib/bench/harness/sweep.hpp"
#include "contrib/bench/kinds/dataflow.hpp"

namespace {

using namespace bench;

class LoneJob final : public Job {
 public:
  double max(double value) override { return value; }
  double sum(double value) override { return value; }
};

// A packet is the number of hops that it has left.
template <class Policy>
class FlowRing final : public Trial {
 public:
  explicit FlowRing(const ThreadShare& share) : Trial(share) {
    const auto pass_on = [this](uint64_t hops, auto& outputs) noexcept {
      hops > 1 ? void(std::get<0>(outputs).try_put(hops - 1)) : void(++finished_);
    };
    for (int i = 0; i < kRingCells; ++i) cells_.emplace_back(graph_, tbb::flow::serial, pass_on);
    for (size_t i = 0; i < cells_.size(); ++i) {
      make_edge(tbb::flow::output_port<0>(cells_[i]), cells_[(i + 1) % cells_.size()]);
    }
  }

  void run(uint64_t first, uint64_t end) override {
    finished_ = 0;
    for (auto& cell : cells_) cell.try_put(end - first);
    graph_.wait_for_all();
  }

  bool is_right(uint64_t /*done*/) override { return finished_ == kRingCells; }

 private:
  tbb::flow::graph graph_;
  std::deque<tbb::flow::multifunction_node<uint64_t, std::tuple<uint64_t>, Policy>> cells_;
  std::atomic<int> finished_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  const Command command(argc, argv, "usage: tbb [OPTION]...");
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism,
                                    command.choices.threads);
  LoneJob job;
  job.library = "oneTBB";
  // Each policy gets a row, and the comparison takes the better.
  return command.run(job, {firing_benchmark(maker<FlowRing<tbb::flow::queueing>>()),
                           firing_benchmark(maker<FlowRing<tbb::flow::queueing_lightweight>>())});
}
