// base_trace: what a layer calls to appear on the job's timeline.
//
// Any thread may call it, also under a lock or inside a module. While the trace is off every call
// does nothing, but test on() before you read the clock or build a name.
//
// Each packet that goes through a channel table already has its arrow, and is counted for
// base_stats, whoever sends it. So has each request its span. A layer adds only what these cannot
// show: its own calls and steps, and transfers that take another way.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace systole {

class Trace {
 public:
  // Spans on one row must nest, as calls do. Those that need not go to kOverlapping.
  using Row = int;
  static constexpr Row kThisThread = 0;
  static constexpr Row kOverlapping = -1;

  // Fixed from before the components are enabled until the last finalize.
  bool on() const { return log != nullptr; }

  // Nanoseconds of CLOCK_MONOTONIC, as std::chrono::steady_clock has them.
  static uint64_t now();

  // The extra row of this PE with that name, such as "device 0 stream 1". It takes a lock, so keep
  // the result.
  Row row(std::string_view name) const;

  // The name is copied, and may hold any bytes. A peer of -1 and 0 bytes are not shown.
  void span(std::string_view name, uint64_t start, uint64_t end, Row row = kThisThread,
            int peer = -1, size_t bytes = 0) const;

  // The two ends of an arrow, which any two threads or PEs may record, in either order. Each time
  // must lie within a span on its row, which cannot be kOverlapping. An id serves one arrow in the
  // job: make it with arrow_id from what both ends know, such as a channel and a packet's number.
  void arrow_from(uint64_t id, uint64_t time, Row row = kThisThread) const;
  void arrow_to(uint64_t id, uint64_t time, Row row = kThisThread) const;
  static uint64_t arrow_id(std::initializer_list<uint64_t> parts);

  class TraceLog* log = nullptr;
};

enum class Layer : uint8_t {
  kRegions,
  kRma,  // also atomics, quiet, waits and locks
  kPackets,
  kCollectives,
  kSchedules,
  kMailboxes,
  kDataflow,
  kDevices,
  kComponents
};

// The runtime's one object: a trace that is on with base_trace, and one for each layer that
// base_trace_layers may turn off.
class Traces : public Trace {
 public:
  static constexpr std::array<std::string_view, 9> kLayers = {
      "regions",   "rma",      "packets", "collectives", "schedules",
      "mailboxes", "dataflow", "devices", "components"};

  const Trace& operator[](Layer layer) const { return layers[static_cast<size_t>(layer)]; }

  std::array<Trace, kLayers.size()> layers;
};

// A span on this thread's row, for the life of the object. The name must live as long.
class TraceSpan {
 public:
  TraceSpan(const Trace& trace, const char* name, int peer = -1, size_t bytes = 0)
      : trace_(trace),
        name_(name),
        peer_(peer),
        bytes_(bytes),
        start_(trace.on() ? Trace::now() : 0) {}
  ~TraceSpan() {
    if (start_ != 0) [[unlikely]]
      trace_.span(name_, start_, Trace::now(), Trace::kThisThread, peer_, bytes_);
  }
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;

 private:
  const Trace& trace_;
  const char* name_;
  int peer_;
  size_t bytes_;
  uint64_t start_;
};

// base_stats. The runtime has the one object, and any thread may call it.
class Statistics {
 public:
  static constexpr int kNoPeer = -1;

  bool on() const { return counts != nullptr; }

  // One transfer, counted once, by the PE that starts it: count("sched/mpi", "send", 3, 4096).
  void count(std::string_view component, std::string_view operation, int peer, size_t bytes) const;

  class TransferCounts* counts = nullptr;
};

}  // namespace systole
