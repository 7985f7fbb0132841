// Adds transfers that bypass the channels to the statistics and the trace, as if they were packets.
#pragma once

#include <systole/mca/sched.h>

#include <map>
#include <span>
#include <vector>

#include <systole/mca/support/services.hpp>

namespace systole::support {

class TransferLog {
 public:
  TransferLog(const char* component, uint64_t context, std::span<const systole_sched_item_t> items)
      : component_(component), tracing_(services->tracing() != 0) {
    if (!tracing_ && services->counting() == 0) return;
    std::map<std::pair<int, bool>, uint64_t> earlier;  // by peer and direction
    for (const systole_sched_item_t& item : items) {
      const bool sends = item.kind == SYSTOLE_SCHED_SEND;
      const auto here = static_cast<uint64_t>(services->job->pe);
      const auto there = static_cast<uint64_t>(item.peer);
      const uint64_t route = sends ? here << 32U | there : there << 32U | here;
      entries_.push_back({sends, item.peer, systole_layout_size(&item.layout),
                          mix(mix(mix(context, 0), route), earlier[{item.peer, sends}]++)});
    }
  }

  bool on() const { return !entries_.empty(); }

  void started(size_t item) {
    Entry& entry = entries_[item];
    entry.arrow = mix(entry.arrow, 1);
    if (!entry.sends) return;
    services->count(component_, "send", entry.peer, entry.bytes);
    mark("send", entry, services->trace_arrow_from);
  }
  void completed(size_t item) const {
    if (!entries_[item].sends) mark("received", entries_[item], services->trace_arrow_to);
  }

 private:
  struct Entry {
    bool sends;
    int peer;
    size_t bytes;
    uint64_t arrow;  // of the latest run; both ends step it on alike
  };

  static uint64_t mix(uint64_t hash, uint64_t part) {
    hash = (hash + part) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29U;
  }

  void mark(const char* name, const Entry& entry, void (*arrow)(uint64_t, uint64_t, int)) const {
    if (!tracing_) return;
    const uint64_t now = services->trace_clock();
    arrow(entry.arrow, now, SYSTOLE_MCA_THIS_THREAD);
    services->trace_span(name, now, services->trace_clock(), SYSTOLE_MCA_THIS_THREAD, entry.peer,
                         entry.bytes);
  }

  const char* component_;
  bool tracing_;
  std::vector<Entry> entries_;
};

}  // namespace systole::support
