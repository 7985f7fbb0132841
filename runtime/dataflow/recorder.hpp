// What one thread notes for the SVG timeline, and passes on to base_trace.
#pragma once

#include <array>
#include <vector>

#include "framework/diag/trace.hpp"
#include "runtime/dataflow/vdp.hpp"

namespace systole::prt {

enum class Activity : uint8_t { kFiring, kInbound, kOutbound };

struct Bar {
  int64_t start;
  int64_t end;
  const Vdp* vdp = nullptr;  // of a firing
  uint64_t bytes = 0;
  uint64_t count = 1;  // of the bars that were merged into it
};

// A row of the timeline. It stays small however long the run: bars too close to tell apart merge.
class Strip {
 public:
  // In the order in which they end.
  void add(const Bar& bar);
  void shrink_to(size_t most);

  std::vector<Bar> bars;
  int64_t busy = 0;  // about the time that they covered before merging
};

struct Watching {
  bool svg;
  const Trace* trace;
  uint64_t run;  // tells this run's arrows from those of others
};

class Recorder {
 public:
  explicit Recorder(Watching watching) : watching_(watching) {}

  static int64_t now() { return static_cast<int64_t>(Trace::now()); }

  bool draws() const { return watching_.svg; }
  bool traces() const { return traces_; }
  void draw(Activity activity, const Bar& bar) { strip(activity).add(bar); }
  Strip& strip(Activity activity) { return strips_.at(static_cast<size_t>(activity)); }

  // For base_trace, on this thread's row.
  void trace_firing(const Vdp& vdp, int64_t start, int64_t end) const;
  // Both ends of a channel between two threads number its packets alike.
  void trace_passage(Channel& end, const void* input, size_t bytes, int pe) const;

 private:
  Watching watching_;
  bool traces_ = watching_.trace->on();
  std::array<Strip, 3> strips_;
};

}  // namespace systole::prt
