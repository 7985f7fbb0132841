// One PE's events and counts, as they are kept until the job ends.
#pragma once

#include <atomic>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "framework/diag/trace.hpp"

namespace systole {

// Followed in the log by its name.
struct TraceEvent {
  enum Kind : uint8_t {
    kRowName,
    kSpan,
    kArrowFrom,
    kArrowTo,
    kWrite,  // a span with an arrow to the peer's memory
    kRead,   // and one with an arrow from there
    kSend,   // `id` stands for the two PEs, the context and the tag
    kReceive
  };

  Kind kind;
  Trace::Row row = Trace::kThisThread;
  int peer = -1;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t bytes = 0;
  uint64_t id = 0;
};

// A buffer of fixed size that threads append to without a lock. It keeps the earliest events.
class TraceLog {
 public:
  explicit TraceLog(size_t bytes);

  // False if the event was dropped.
  bool add(TraceEvent event, std::string_view name = {});
  Trace::Row row(std::string_view name);

  // In the order of arrival. Other threads may go on adding.
  void each(const std::function<void(const TraceEvent&, std::string_view name)>& visit) const;
  // Relaxed: only a count.
  uint64_t dropped() const { return dropped_.load(std::memory_order_relaxed); }

 private:
  struct Record;

  Trace::Row this_thread();

  size_t capacity_;
  std::unique_ptr<char, decltype(&std::free)> memory_;
  uint64_t born_ = Trace::now();  // tells this log from those of earlier inits
  std::atomic<size_t> used_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
  std::mutex rows_mutex_;
  std::map<std::string, Trace::Row, std::less<>> rows_;
};

class TransferCounts {
 public:
  struct Total {
    uint64_t operations = 0;
    uint64_t bytes = 0;
  };
  // By peer, component and operation.
  using Totals = std::map<std::tuple<int, std::string, std::string>, Total, std::less<>>;

  void add(std::string_view component, std::string_view operation, int peer, size_t bytes);
  Totals take();

 private:
  std::mutex mutex_;
  Totals totals_;
};

}  // namespace systole
