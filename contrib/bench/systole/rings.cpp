#include "contrib/bench/systole/rings.hpp"

#include <prt.h>

#include <atomic>

#include "contrib/bench/harness/point.hpp"
#include "contrib/bench/kinds/dataflow.hpp"

namespace bench {
namespace {

// The first `starters` cells each start a packet, which is their block of their PE's source. Cells
// are dealt to the job's threads in blocks.
class Ring final : public Trial {
 public:
  Ring(const ThreadShare& share, int cells, int starters)
      : Trial(share), cells_(cells), starters_(starters) {}
  ~Ring() override {
    if (array_ != nullptr) prt_vsa_delete(array_);
  }

  void prepare(uint64_t repetitions) override {
    if (array_ != nullptr) prt_vsa_delete(array_);
    laps_ = static_cast<int>(repetitions);
    finished_ = 0;
    start_ = end_ = 0;
    array_ = prt_vsa_new(threads, 0, this, place);
    for (int cell = 0; cell < cells_; ++cell) {
      const bool starts = cell < starters_;
      prt_vdp_t* vdp =
          prt_vdp_new(prt_tuple_new1(cell), laps_ + (starts ? 1 : 0), fire, 0, 1, 1, 0);
      prt_channel_t* input = channel_from((cell + cells_ - 1) % cells_);
      if (starts) prt_channel_off(input);
      prt_vdp_channel_insert(vdp, input, PRT_INPUT_CHANNEL, 0);
      prt_vdp_channel_insert(vdp, channel_from(cell), PRT_OUTPUT_CHANNEL, 0);
      prt_vsa_vdp_insert(array_, vdp);
    }
  }

  void run(uint64_t /*first*/, uint64_t /*end*/) override { prt_vsa_run(array_); }

  // From the first packet's start to the last one's end.
  std::optional<double> own_seconds() const override { return end_ - start_; }

  bool is_right(uint64_t /*done*/) override { return job.sum(finished_) == starters_; }

 private:
  int thread_of(int cell) const {
    return static_cast<int>(int64_t{cell} * threads * job.pes / cells_);
  }

  static prt_mapping_t place(int* tuple, void* ring, int /*threads*/, int /*devices*/) {
    return {PRT_LOCATION_HOST, static_cast<Ring*>(ring)->thread_of(tuple[0])};
  }

  prt_channel_t* channel_from(int cell) const {
    return prt_channel_new(bytes, prt_tuple_new1(cell), 0, prt_tuple_new1((cell + 1) % cells_), 0);
  }

  static void fire(prt_vdp_t* vdp) {
    Ring& ring = *static_cast<Ring*>(vdp->global_store);
    const bool is_first = vdp->counter > ring.laps_;
    if (is_first) {
      if (ring.start_ == 0) ring.start_ = now();
      prt_vdp_channel_on(vdp, 0);
    }
    prt_packet_t* packet =
        is_first ? prt_vdp_packet_new(vdp, ring.bytes, ring.source + vdp->tuple[0] * ring.count())
                 : prt_vdp_channel_pop(vdp, 0);
    if (vdp->counter == 1 && vdp->tuple[0] < ring.starters_) {
      ring.end_ = now();
      if (ring.ends_at(vdp->tuple[0], *packet)) ++ring.finished_;
    } else {
      prt_vdp_channel_push(vdp, 0, packet);
    }
    prt_vdp_packet_release(vdp, packet);
  }

  // Whether this is the packet that the cell should see last.
  bool ends_at(int cell, const prt_packet_t& packet) const {
    const int starter = (cell + starters_ - laps_ % starters_) % starters_;
    const int pe = thread_of(starter) / threads;
    ThreadShare view = *this;
    view.dest = static_cast<double*>(packet.data);
    return packet.size == bytes && view.holds(0, count(), pe, starter * count());
  }

  const int cells_;
  const int starters_;
  int laps_ = 0;
  std::atomic<int> finished_ = 0;
  std::atomic<double> start_ = 0;
  std::atomic<double> end_ = 0;
  prt_vsa_t* array_ = nullptr;
};

}  // namespace

void add_dataflow(Benchmarks& list) {
  list.push_back(firing_benchmark(maker<Ring>(kRingCells, kRingCells)));
  list.push_back({.name = "hop",
                  .family = "dataflow",
                  .summary = "half a round trip of a packet between two VDPs",
                  .memory = Memory::kPrivate,
                  .operations = 2,
                  .starts_threads = true,
                  .make = maker<Ring>(2, 1)});
}

}  // namespace bench
